"""However a pass is stopped, or whatever runs beside it, the end is the same."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from lockstep import places
from lockstep.cli.options import Scope
from lockstep.reconcile.apply import TURN_PATIENCE
from lockstep.reconcile.rollouts import Pass, open_rollouts, propose_rollout
from tests.support.hosted import BRANCH
from tests.support.scenes import OLD

pytestmark = pytest.mark.slow


def visible(github):
    """What a maintainer could see. Commits go by their trees, since GitHub's own have a time."""

    def of(repo):
        trees = {
            name: [repo.bare.store.tree(each.sha) for each in repo.log(sha)]
            for name, sha in repo.branches.items()
            if name != "lockstep-journal"
        }
        items = [
            (e.title, e.state, getattr(e, "draft", None), len(e.comments), e.body.count("\n"))
            for e in repo.numbered
            if e.body
        ]
        return trees, items, [c.body for each in repo.commit_comments.values() for c in each]

    return {repo.name: of(repo) for repo in github.repos}, [run.job.id for run in github.runs]


def at_every_write(hosted, *command):
    """Stops the command at each write in turn, runs it again, and compares with a clean run."""
    github, pretend = hosted.github, hosted.pretend
    saved = github.save()

    def again():
        shutil.rmtree(places.cache() / "jobs", ignore_errors=True)
        github.restore(saved)

    github.log.clear()
    assert pretend.run(hosted.world, *command).code == 0
    expected, operations = visible(github), [each.operation for each in github.writes]
    for nth, operation in enumerate(operations, 1):
        for landed in (False, True):
            again()
            github.faults.fail_write(nth, landed=landed, stay_down=True)
            stopped = pretend.run(hosted.world, *command)
            where = f"write {nth} ({operation}), {landed=}"
            assert github.faults.struck and stopped.code == 3, where
            github.faults.reset()
            pretend.later += TURN_PATIENCE + 1
            done = pretend.run(hosted.world, *command)
            assert (done.code, visible(github)) == (0, expected), f"{where}: {done}"
    return set(operations)


@pytest.fixture
def scene(hosted):
    middle = hosted.pair()
    hosted.settings(middle).update(merge="squash", register=True, checks=False)
    hosted.control()
    return hosted


def test_opening_survives_a_stop_at_every_write(scene):
    writes = at_every_write(scene, "start", scene.propose(code=OLD).url)
    assert writes == {"git/push", "pulls/create", "issues/create"}


def test_merging_and_registering_survive_a_stop_at_every_write(scene):
    upstream = scene.propose(code=OLD)
    scene.run("start", upstream.url)
    upstream.merge()
    scene.base.register()
    writes = at_every_write(scene, "sync")
    assert writes >= {"graphql/mutation", "pulls/merge", "repos/create-commit-comment"}
    scene.mid.register()
    assert at_every_write(scene, "sync") == {"git/push", "issues/update"}
    assert scene.github["control"].issues[0].state == "closed"


def test_cancelling_survives_a_stop_at_every_write(scene):
    scene.run("start", scene.propose(code=OLD).url)
    assert "issues/create-comment" in at_every_write(scene, "cancel", "base1-2")
    assert BRANCH not in scene.mid.branches


def assert_once_each(scene):
    (pull,), (_,) = scene.mid.pulls, scene.github["control"].issues
    assert pull.state == "merged" and not pull.comments
    assert [each.subject for each in scene.mid.log()] == [
        "Release Mid 1.0.1",
        "Bump compat for Base1 2 (#1)",
        "Change",
    ]
    assert [len(each) for each in scene.mid.commit_comments.values()] == [1]
    assert len({job.id for job in scene.pretend.jobs}) == len(scene.pretend.jobs)


def test_two_passes_at_once(scene):
    bump, scope = scene.release(), Scope(str(scene.world.save()), None, ())

    def start(_):
        context = scope.context()
        context.journal.add(propose_rollout(context, [bump]))
        return Pass(context).advance(*open_rollouts(context)).errors

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(start, range(2))) == [(), ()]
    scene.run()
    assert_once_each(scene)


def test_passes_under_server_errors_and_rate_limits(scene):
    bump, faults = scene.release(), scene.github.faults
    for attempt in count():
        faults.flaky(seed=attempt, rate=0.03)
        faults.rate_limit(2, after=attempt % 3, status=(403, 429)[attempt % 2])
        scene.pretend.later += TURN_PATIENCE + 1
        if scene.pretend.run(scene.world, "start", bump).code == 0:
            break
        assert attempt < 40
    assert {403, 429, 502} <= {each.status for each in scene.github.log}
    assert_once_each(scene)
