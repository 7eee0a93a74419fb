"""What maintainers and services do. Each act takes a number, which picks among its choices."""

import re
from contextlib import suppress

from tests.support.github.model import MAINTAINER
from tests.support.services.standin import Refusal

METHODS = ("squash", "merge", "rebase")
_PERSON = MAINTAINER, f"{MAINTAINER}@example.invalid"
_SOURCES = re.compile(r"\n*\[sources\]\n(?:[^\[\n].*\n)*")


def pick(number, choices):
    return choices[number % len(choices)] if choices else None


class People:
    HABITS = (
        *("merge", "revert", "retarget", "force_push", "close", "release", "yank", "edit_manifest"),
        *("adapt", "push", "commit", "pin", "toggle_draft", "review", "reject_from_queue"),
    )

    def __init__(self, simulation):
        self.sim, self._edits = simulation, 0
        self.said_no = set()  # the repositories in which someone has done what may decline a change

    def _pull(self, number, states=("open",)):
        return pick(number, [p for r in self.sim.dependents for p in r.pulls if p.state in states])

    def _news(self):
        self._edits += 1
        return {"src/news.jl": f"news() = {self._edits % 3}"}

    def merge(self, number):
        """Early, pins and all, if need be."""
        if pull := self._pull(number):
            pull.draft = False
            with suppress(Refusal):
                pull.merge(pick(number // 2, METHODS))
            if pull.base != "main":
                self.said_no.add(pull.repo.name)

    def revert(self, number):
        repo = pick(number, self.sim.dependents)
        if len(log := repo.log("--first-parent", repo.head)) > 1:
            tree, message = self.sim.store.tree(log[1].sha), f'Revert "{log[0].subject}"'
            commit = repo.bare.commit(tree, message, [repo.head], author=_PERSON, committer=_PERSON)
            repo.set_branch("main", commit)
            self.said_no.add(repo.name)

    def retarget(self, number):
        if pull := self._pull(number):
            if "release-1" not in pull.repo.branches:
                pull.repo.set_branch("release-1", pull.repo.log(pull.repo.head)[-1].sha)
            pull.retarget("release-1" if pull.base == "main" else "main")

    def force_push(self, number):
        """Rebases a pull request, or drops its last commit."""
        if not (pull := self._pull(number)):
            return
        repo = pull.repo
        with suppress(Refusal, IndexError):
            rebased = repo.bare.merged(repo.head, pull.head_sha, "rebase", "", _PERSON)
            shorter = repo.log("--first-parent", pull.head_sha)[1].sha
            repo.set_branch(pull.branch, pick(number // 4, [rebased, shorter]))
        if pull.state == "closed":
            self.said_no.add(repo.name)

    def close(self, number):
        """Or reopens."""
        if pull := self._pull(number, ("open", "closed")):
            self.said_no.add(pull.repo.name)
            if pull.state == "open":
                pull.close()
            elif not any(each.branch == pull.branch for each in pull.repo.open_pulls):
                pull.reopen()

    def release(self, number):
        repo = pick(number, self.sim.dependents)
        last = self.sim.releases(repo.name.removesuffix(".jl"))[-1].version
        if self.sim.project(repo.head).version <= last:
            version = f'version = "{last.major}.{last.minor}.{last.patch + 1}"'
            text = re.sub('version = ".*"', version, repo.show("Project.toml", repo.head))
            repo.commit({"Project.toml": text})
        self.sim.register(repo, repo.head)

    def yank(self, number):
        self.sim.yank(pick(number, ["Mid", "App", "Mid", "Base1"]))

    def edit_manifest(self, number):
        name = pick(number, self.sim.dependents).name
        settings, key = self.sim.settings[name], pick(number // 2, ["url", "merge", "register"])
        if self.sim.unlisted or key == "url":
            self.sim.unlisted = set() if self.sim.unlisted else {name}
        else:
            settings[key] = None if settings[key] else {"merge": "squash", "register": True}[key]

    def move_upstream(self, number):
        """Base1's pull request grows, is merged and is released. Gives the bump that follows."""
        sim, base, pull = self.sim, self.sim.base, self.sim.upstream
        if pull.state == "open" and number % 4 == 3:
            pull.commit(self._news())
        elif pull.state == "open":
            pull.merge(pick(number, METHODS))
        elif not sim.register(base, base.head) and len(sim.releases("Base1")) == 2:
            text = base.show("Project.toml", base.head).replace('"2.0.0"', '"2.1.0"')
            sim.register(base, base.commit({"Project.toml": text}))
            return "Base1@2.1.0"
        return None

    def adapt(self, number):
        if pull := pick(number, self.sim.mid.open_pulls):
            code = pull.repo.show("src/Mid.jl", pull.head_sha)
            pull.commit({"src/Mid.jl": code.replace("Base1.old", "Base1.new")}, message="Adapt")

    def push(self, number):
        if pull := self._pull(number):
            self._change(pull.repo, pull.branch, breaks=number % 5 == 4)

    def commit(self, number):
        self._change(pick(number, self.sim.dependents), "main", breaks=number % 5 == 4)

    def _change(self, repo, branch, *, breaks):
        """Any change repairs the tests that an earlier one broke."""
        tests = repo.show("test/runtests.jl", repo.branches[branch])
        tests = re.sub("@test .*", "@test false" if breaks else "@test true", tests)
        repo.commit(self._news() | {"test/runtests.jl": tests}, branch=branch)

    def pin(self, number):
        """Adds a pin of their own to a default branch, or takes all of them out."""
        repo = pick(number, self.sim.dependents)
        text = repo.show("Project.toml", repo.head)
        pinned = f'{text}\n[sources]\nBase1 = {{url = "{self.sim.base.url}", rev = "main"}}\n'
        repo.commit({"Project.toml": _SOURCES.sub("\n", text) if "[sources]" in text else pinned})
        self.said_no.add(repo.name)

    def toggle_draft(self, number):
        if pull := self._pull(number):
            pull.draft = not pull.draft

    def review(self, number):
        if pull := self._pull(number):
            pull.review = "APPROVED" if pull.review else "CHANGES_REQUESTED"

    def reject_from_queue(self, number):
        if pull := self._pull(number):
            pull.dequeue()


class Services:
    """Each repository's own CI, its merge queue, Registrator and the registry."""

    def __init__(self, simulation):
        self.sim, self._built = simulation, set()

    def work(self, trouble=None):
        """Whether there was anything to do. `trouble` is "red", "slow", "silence" or "refusal"."""
        done = [self._serve(repo, trouble) for repo in self.sim.dependents]
        return any(done)

    def _serve(self, repo, trouble):
        registrator = self.sim.registrator
        queued = [each for each in repo.open_pulls if each.is_queued]
        for pull in queued:
            with suppress(Refusal):
                pull.merge("squash")
            pull.dequeue()
        proposed = [
            p for p in registrator.registry.open_pulls if registrator.proposed[p][0] is repo
        ]
        for pull in proposed:
            self.sim.register(repo, registrator.proposed[pull][2])
            pull.state, pull.merge_sha = "merged", pull.head_sha
        for _ in (requests := registrator.requests(repo)):
            if trouble == "silence":
                registrator.ignore(repo)
            elif trouble == "refusal":
                registrator.refuse(repo, "No.")
            else:
                registrator.accept(repo)
        heads = [(None, repo.head), *((each, each.head_sha) for each in repo.open_pulls)]
        built = [self._build(repo, pull, sha, trouble) for pull, sha in heads]
        return bool(queued or proposed or requests or any(built))

    def _build(self, repo, pull, sha, trouble):
        """As JuliaGPU's does, it skips its real jobs on a draft, and starts only on a push."""
        if (repo, pull, sha) in self._built:
            is_late = repo.conclusion(sha, "test") != "skipped" and not repo.conclusion(sha, "gpu")
            if is_late and repo.rules:
                repo.set_status(sha, "success", "gpu")
            return is_late and repo.rules
        self._built.add((repo, pull, sha))
        is_skipped = pull and pull.was_pushed_as_draft
        repo.set_check(sha, "success", "format")
        if not is_skipped:
            repo.set_check(sha, "cancelled")
        repo.set_check(
            sha, "skipped" if is_skipped else "failure" if trouble == "red" else "success"
        )
        if repo.rules and not is_skipped and trouble != "slow":
            repo.set_status(sha, "success", "gpu")
        if not pull:
            repo.set_check(sha, "failure", "CompatHelper", workflow="Compat", event="schedule")
        return True
