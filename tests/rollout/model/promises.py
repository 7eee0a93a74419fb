"""What must hold of each thing that lockstep does and says, judged from the world alone."""

import re

from lockstep.errors import LockstepError
from lockstep.journal.rollouts import State
from lockstep.julia.version import Version
from tests.rollout.model.simulation import JOURNAL


def _own_ci(repo, commit):
    """A draft with the same commit adds a skipped run, which takes nothing from a full one."""
    runs = (each for each in reversed(repo.check_runs.get(commit, [])) if each.name == "test")
    return next((each.conclusion for each in runs if each.conclusion != "skipped"), None)


class Promises:
    def __init__(self, simulation, people):
        self.sim, self.people, self.store = simulation, people, simulation.store
        self._passed = set()  # repository, files, and an upstream's release that they passed with
        self._rollouts = set()

    # Jobs and writes

    def ran(self, job, result):
        environment = job.environment
        if result.is_clean and not environment.developed:
            name = environment.subject.checkout
            files = self._files(environment.checkouts[name].tree)
            self._passed |= {(name, files, e.name, e.version[0]) for e in environment.pinned}

    def pushes(self, repo, branch, old, new):
        acting = self.sim.acting
        if branch == JOURNAL:
            self._rollouts.add(acting.rollout)
            about = self.store.log("-1", new)[0].subject.removesuffix(".json").split("/")[1]
            assert about not in self._rollouts - {acting.rollout}, "it wrote in another's journal"
            return
        kept = {each.sha for tip in (new, repo.head) if tip for each in self.store.log(tip)}
        lost = (
            [e for e in self.store.log(old) if e.sha not in kept and not e.is_ours] if old else []
        )
        assert not lost, "a person's commit was lost"
        if branch == "main":
            assert self.store.is_ancestor(old, new) and self._files(old) == self._files(new)
            self._require_releasable(repo, old, "versions pushed")
        else:
            assert branch in (acting.branch, acting.version_branch), "it pushed another's branch"

    def wrote(self, request):
        sim, operation = self.sim, request.operation
        if operation == "graphql/mutation":
            pulls = (each for repo in sim.dependents for each in repo.pulls)
            pull = next(e for e in pulls if f"node-{e.id}" == request.json["variables"]["id"])
            self._require_own(pull)
            if "enqueue" in request.json["query"]:
                tree = pull.repo.bare.merged_tree(pull.repo.head, pull.head_sha)
                self._require_mergeable(pull, tree, "pull requests queued")
            return
        _, _, _, _, owner, name, _, *rest = request.path.split("/")
        repo = sim.github.find(owner, name)
        if operation == "repos/create-commit-comment":
            assert rest[0] == repo.head, "it registered a commit that is no longer the head"
            stated = sim.project(repo.head)
            # A sync reads the registry once. Registrator refuses a version that came since.
            known = sim.registry_read.packages[stated.name].releases
            assert all(each.version != stated.version for each in known), "the version is taken"
            self._require_releasable(repo, repo.head, "registrations")
        elif repo is not sim.control and rest:
            self._require_own(pull := repo.numbered[int(rest[0]) - 1])
            if operation == "pulls/merge":
                self._require_mergeable(pull, pull.merge_sha, "merges")

    def _require_own(self, pull):
        acting = self.sim.acting
        assert pull.branch in (acting.branch, acting.version_branch), "it changed another's pull"

    def _require_mergeable(self, pull, result, kind):
        assert self.sim.manifest.repos[pull.repo.name].merge, "it merged without leave"
        assert pull.base == "main", "it merged into a branch that it had not tested"
        assert pull.review != "CHANGES_REQUESTED", "it merged against a review"
        assert all(
            each != "RemovedFromMergeQueueEvent" or at < pull.pushed for each, at in pull.events
        )
        self._require_tested(pull.repo, result, pull.head_sha, kind)

    def _require_releasable(self, repo, commit, kind):
        assert self.sim.manifest.repos[repo.name].registers, "it released without leave"
        self._require_tested(repo, commit, commit, kind)

    def _require_tested(self, repo, result, built, kind):
        (upstream,) = self.sim.acting.upstreams[0].packages
        assert (repo.name, self._files(result), upstream, "2") in self._passed, "it is untested"
        assert _own_ci(repo, built) == "success", "its own CI has not passed"
        assert not repo.rules or repo.conclusion(built, "gpu"), "a required check has not run"
        assert not self.sim.project(result).sources, "it holds a temporary pin"
        self.sim.seen[kind] += 1

    def _files(self, treeish):
        """All but the version, which is set after the tests."""
        files = self.store.read(treeish, self.store.listing(treeish))
        files["Project.toml"] = re.sub(rb'version = ".*"', b"", files["Project.toml"])
        return frozenset(files.items())

    def _was_released(self, name, version):
        return any(each.version == version for each in self.sim.releases(name))

    # What it says

    def said(self, status):
        for row in status.rows:
            self.sim.seen[f"rows {row.state}"] += 1
            if row.state is State.DECLINED:
                assert row.repo in self.people.said_no, f"nobody declined: {row}"
        if status.ended == "confirmed":
            listed = self.sim.listed_at_start[status.name]
            assert {row.repo for row in status.rows} >= listed, "it ended too soon"

    def require_true_next_move(self, status, row):
        """Of a repository in which nothing more will happen until a person acts."""
        assert row.next, f"no next move, in {status.name}: {row}"
        repo = self.sim.github[row.repo]
        for pattern, is_true in self._moves(status, repo, row).items():
            if match := re.match(pattern, row.next):
                assert is_true(*match.groups()), f"untrue, in {status.name}: {row}"
                return
        raise AssertionError(f"this next move is not known: {row}")

    def _moves(self, status, repo, row):
        sim, started = self.sim, status.started
        pulls = {each.url: each for one in sim.github.repos for each in one.pulls}
        named = (row.pull, *row.links, *row.reason.split())
        own = [each for each in repo.pulls if each.url in named]
        heads = [repo.head, *(each.head_sha for each in own)]
        upstream = sim.releases(started.upstreams[0].packages[0])

        def fails(commit):
            code = b"".join(self.store.read(commit, self.store.listing(commit)).values())
            if (project := sim.project(commit)).sources:
                return True  # jobs follow a pin of a package that is not being bumped
            for name in project.deps:
                if not any(
                    e.version in project.bound(name) and not e.yanked for e in sim.releases(name)
                ):
                    return True
            if b"Base1.new" in code and Version(1, 0, 0) in project.bound("Base1"):
                return True
            return b"@test false" in code or (b"Base1.old" in code and self._has_no_old())

        def is_red():
            mid, app = (sim.project(each.head).bound("Base1") for each in sim.dependents)
            code = [*heads, sim.mid.head, sim.releases("Mid")[-1].tree]
            return any(map(fails, code)) or (repo is sim.app and not mid & app)

        def can_merge(url):
            pull = pulls[url]
            try:
                tree = pull.repo.bare.merged_tree(pull.repo.head, pull.head_sha)
            except LockstepError:
                return False
            return (pull.state, pull.base) == ("open", "main") and not sim.project(tree).sources

        def is_unreleased(name, version):
            return not self._was_released(name, Version.parse(version))

        url = r"(http\S+\d)"
        return {
            r"Put it back there": lambda: sim.unlisted,
            r"End the rollout": lambda: any(each.yanked for each in upstream),
            r"Make the change by hand": lambda: repo.name in self.people.said_no,
            r"Change its base back": lambda: any(
                e.base != "main" for e in own if e.state == "open"
            ),
            r"Remove (?:it|that) from": lambda: any(sim.project(each).sources for each in heads),
            r"Merge the default branch into it": lambda: (
                not self.store.is_ancestor(repo.head, heads[-1])
            ),
            r"Push the adaptation|Fix \S+, or give|Fix that, then run": is_red,
            r"Lift the bounds in the way": lambda: sim.unlisted or is_red(),
            r"Fix Mid.jl first": lambda: any(
                fails(each.head_sha) or fails(sim.mid.head) for each in sim.mid.pulls
            ),
            r"Set `(\w+) = \"(.*?)\"`": lambda name, new: (
                sim.project(heads[-1]).compat[name] != new
            ),
            r"Fix or rerun them": lambda: any(_own_ci(repo, e) == "failure" for e in heads),
            r"Merge Mid.jl first|Merge lockstep/\S+ of Mid.jl": lambda: any(
                e.repo == "Mid.jl" and not e.state.is_final for e in status.rows
            ),
            rf"Merge {url}": lambda url: (
                pulls[url].state == "open" if row.state is State.AWAITING_MERGE else can_merge(url)
            ),
            rf"Take out of draft and merge {url}": lambda url: pulls[url].draft and can_merge(url),
            rf"See that they ran in full, then merge {url}": lambda url: (
                pulls[url].was_pushed_as_draft and can_merge(url)
            ),
            r"Start it, or stop": lambda: not all(repo.conclusion(each, "gpu") for each in heads),
            r"Mark it ready": lambda: any(each.draft for each in own),
            rf"Review {url}\.": lambda url: pulls[url].review == "CHANGES_REQUESTED",
            rf"Review it, and merge {url}": can_merge,
            rf"See why at {url}": lambda url: pulls[url].events and not pulls[url].is_queued,
            r"(?:Set the version, and r|R)egister (\w+) ([\d.]+\d)": is_unreleased,
            r"Set the version that is": lambda: (
                repo.name in self.people.said_no or sim.releases(row.repo[:-3])[-1].yanked
            ),
            r".*ask Registrator for (\w+) ([\d.]+\d) again": is_unreleased,
            r"Delete the branch": lambda: started.branch in repo.branches,
        }

    def _has_no_old(self):
        return "old(" not in self.sim.base.show("src/Base1.jl", self.sim.upstream.head_sha)
