"""However a sync is stopped, or whatever runs beside it, the end is the same."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from lockstep.cli.options import Scope
from lockstep.host import paths
from lockstep.rollout.apply import LEASE_SECONDS
from lockstep.rollout.observe.observe import SyncOptions
from lockstep.rollout.sync import Sync, open_rollouts, propose_rollout
from lockstep.scheduler.scheduler import CLAIM_PATIENCE
from tests.support.hosted import BRANCH
from tests.support.pretend import pretend_result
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

    return {repo.name: of(repo) for repo in github.repos}, sorted(run.job.id for run in github.runs)


def at_every_write(hosted, *command):
    """Stops the command before its next write, then with that write's reply lost, and so on to
    its end, which must be that of an undisturbed run. Gives the kinds of write that were hit."""
    github, pretend, faults = hosted.github, hosted.pretend, hosted.github.faults
    saved = github.save()
    hosted.run(*command)
    expected = visible(github)
    shutil.rmtree(paths.cache() / "jobs", ignore_errors=True)
    github.restore(saved)

    hit, nth = [], 1
    while len(hit) < 100:
        for landed in (False, True):
            faults.fail_write(nth, landed=landed, stay_down=True)
            done, struck = pretend.run(hosted.world, *command), faults.struck
            faults.reset()
            github.settle()
            assert done.code == (3 if struck else 0), done
            if not struck:
                assert visible(github) == expected
                return set(hit)
            pretend.later += max(LEASE_SECONDS, CLAIM_PATIENCE) + 1
        hit.append(struck.operation)
        # A turn or claim that has lapsed is taken again, so the write that it guards comes second.
        control = github["control"]
        noted = control.log("-1", control.branches["lockstep-journal"])[0].subject
        nth = 1 + (hit[-1] == "git/push" and noted.startswith(("Add turns/", "Add claims/")))
    pytest.fail(f"It does not end: {hit}")


@pytest.fixture
def scene(hosted):
    middle = hosted.pair()
    hosted.settings(middle).update(merge="squash", register=True, checks=False)
    hosted.control()
    return hosted


def send_jobs_away(scene):
    scene.github["control"].install_workflow("lockstep-job.yml")
    scene.github.on_run = lambda run: run.finish(pretend_result(run.job))
    scene.world.manifest["install"] = "https://git.test/toys/lockstep#v1"
    scene.world.manifest["runners"] = {"hosted": {"kind": "actions"}}
    scene.settings(scene.mid)["suites"] = {"test": {"runner": "hosted"}}


def test_testing_and_opening_survive_a_stop_at_every_write(scene):
    send_jobs_away(scene)
    writes = at_every_write(scene, "start", scene.propose(code=OLD).url, "--wait")
    assert writes >= {"actions/create-workflow-dispatch", "pulls/create", "issues/create"}


def test_merging_and_registering_survive_a_stop_at_every_write(scene):
    upstream = scene.propose(code=OLD)
    scene.run("start", upstream.url)
    upstream.merge()
    scene.base.register()
    writes = at_every_write(scene, "sync")
    assert writes >= {"graphql/mutation", "pulls/merge", "repos/create-commit-comment"}
    scene.mid.register()
    assert at_every_write(scene, "sync", "base1-2") == {"git/push", "issues/update"}
    assert scene.github["control"].issues[0].state == "closed"


def test_cancelling_survives_a_stop_at_every_write(scene):
    scene.run("start", scene.propose(code=OLD).url)
    assert "issues/create-comment" in at_every_write(scene, "cancel", "base1-2")
    assert BRANCH not in scene.mid.branches


def assert_once_each(scene):
    (pull,), (_,) = scene.mid.pulls, scene.github["control"].issues
    assert pull.state == "merged" and not pull.comments
    assert [each.subject for each in scene.mid.log(scene.mid.head)] == [
        "Release Mid 1.0.1",
        "Bump compat for Base1 2 (#1)",
        "Change",
    ]
    assert [len(each) for each in scene.mid.commit_comments.values()] == [1]
    jobs = [job.id for job in scene.pretend.jobs] + [run.job.id for run in scene.github.runs]
    assert jobs and len(set(jobs)) == len(jobs)


def test_two_syncs_at_once(scene):
    send_jobs_away(scene)
    bump, scope = scene.release(), Scope(str(scene.world.save()), None, ())

    def start(_):
        session = scope.session()
        session.journal.add(propose_rollout(session, [bump]))
        return Sync(session, SyncOptions(wait=True)).advance(*open_rollouts(session)).errors

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(start, range(2))) == [(), ()]
    scene.run()
    assert_once_each(scene)


def test_syncs_under_server_errors_and_rate_limits(scene):
    bump, faults = scene.release(), scene.github.faults
    for attempt in count():
        faults.flaky(seed=attempt, rate=0.03)
        faults.rate_limit(2, after=attempt % 3, status=(403, 429)[attempt % 2])
        scene.pretend.later += LEASE_SECONDS + 1
        if scene.pretend.run(scene.world, "start", bump).code == 0:
            break
        assert attempt < 40
    assert {403, 429, 502} <= {each.status for each in scene.github.log}
    assert_once_each(scene)
