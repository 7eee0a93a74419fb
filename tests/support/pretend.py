"""Runs lockstep in this process with a stand-in for Julia, for tests that make many passes.

The stand-in reads the same toy packages that real Julia runs: a job fails when the code that it
would load calls `Package.name(` and that package does not define `name`.
"""

import re
import sys
import time
from collections.abc import Iterator
from copy import copy
from pathlib import Path

import pytest

from lockstep import Version
from lockstep.cli.main import main
from lockstep.forge.address import locate
from lockstep.forge.git import Store
from lockstep.host import paths
from lockstep.job import (
    worker,
    workspace,  # noqa: F401 (loaded now, or it would keep the pretended Julia)
)
from lockstep.job.document import Device, Failure, Loaded, Result
from lockstep.julia import toolchain
from lockstep.julia.project import parse_project
from lockstep.julia.registry.registries import Registries
from lockstep.julia.release import Requirement, exactly
from lockstep.julia.stdlibs import assumed_version
from lockstep.released import run as released_run
from lockstep.resolver.resolver import Resolver
from lockstep.reverse_ci import adaptations
from lockstep.scheduler import scheduler
from lockstep.session.session import Session
from tests.support.world import Run

_PURE = (
    *("has", "tree", "listing", "read", "log", "merge_base", "contains", "diff"),
    *("with_files", "with_patch", "commit"),
)


def pretend_result(job):
    store, environment = Store(), job.environment
    registries = Registries.open(environment.registries)
    trees, fixed = {}, {}
    for each in (environment.subject, *environment.developed):
        trees[each.uuid] = store.tree(environment.checkouts[each.checkout].tree, each.subdir)
        data = store.read(trees[each.uuid], ["Project.toml"])["Project.toml"]
        fixed[each.uuid] = parse_project(data, "Project.toml").as_release()
    for each in environment.pinned:
        fixed[each.uuid] = registries.package(each.uuid).release(Version.parse(each.version))
    wanted = [Requirement(each.name, each.uuid) for each in environment.needed]
    julia = assumed_version(environment.julia if "." in environment.julia else toolchain.DEFAULT)
    julia = max(julia, Version.parse(environment.oldest_julia or "0"))
    resolver = Resolver(registries, julia, list(fixed.values()))
    releases = resolver.solve([*wanted, *map(exactly, fixed.values())]).releases
    for uuid, release in releases.items():
        if uuid not in trees and not store.has(release.tree):
            remote = store.remote(locate(registries.package(uuid).repo, Path()))
            store.fetch(remote.url, *remote.branches.values())
        trees.setdefault(uuid, release.tree)

    def text(uuid, path):
        return store.read(trees[uuid], [path]).get(path, b"").decode()

    code = {each.name: text(uuid, f"src/{each.name}.jl") for uuid, each in releases.items()}
    suite = job.task.script or text(environment.subject.uuid, "test/runtests.jl")
    calls = re.findall(r"\b([A-Z]\w*)\.(\w+)\(", "\n".join([*code.values(), suite]))
    missing = [
        f"{a}.{b}" for a, b in calls if a in code and not re.search(rf"^{b}\(", code[a], re.M)
    ]
    missing += re.findall(r"@test false", suite)
    vendor = job.task.device
    loaded = [
        Loaded(
            name=each.name,
            uuid=uuid,
            version=str(each.version),
            tree=trees[uuid],
            path="",
            expected=True,
        )
        for uuid, each in releases.items()
    ]
    return Result(
        job=job.id,
        status="finished",
        exit_code=1 if missing else 0,
        tests=1,
        failures=[Failure(testset=("suite",), expression=each) for each in missing],
        loaded=[each for each in loaded if each.uuid in environment.watched],
        also_loaded=[each for each in loaded if each.uuid in fixed.keys() - environment.watched],
        versions={each.name: str(each.version) for each in releases.values()},
        device=Device(vendor=vendor, name="A pretend GPU", driver="1") if vendor else None,
        seconds=60,
    )


def finish(runs):
    """Ends runs that a stand-in for a remote runner holds."""
    for run in runs:
        run.finish(pretend_result(run.job))


class Pretend:
    """`jobs` lists what was run. Replace `answer` to script results; add to `later` for time."""

    def __init__(self, capsys, monkeypatch):
        self._capsys, self._monkeypatch = capsys, monkeypatch
        self.jobs, self.answer, self.later = [], pretend_result, 0

    def run(self, world, *args):
        self._monkeypatch.setattr(sys, "argv", ["lockstep", *map(str, args)])
        self._monkeypatch.chdir(world.save().parent)
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main()
        return Run(exit.value.code or 0, *self._capsys.readouterr())

    def states(self, world, *command):
        """Each repository's state in the last rollout, after a command that must succeed."""
        done = self.run(world, *command or ["sync"], "--json")
        assert done.code == 0, done.out + done.err
        return {row["repo"]: row["state"] for row in done.json["rollouts"][-1]["repos"]}

    # What the scheduler needs of a runner.

    def submit(self, job, *, is_baseline=False):
        self.jobs.append(job)
        return job.id

    def result(self, handle, job_id):
        job = next(job for job in reversed(self.jobs) if job.id == job_id)
        if job.adapter:  # a shell command, which needs no Julia
            return worker.run(job, worker.job_folder(job_id) / "log.txt")
        return self.answer(job)

    def close(self):
        pass


def _remembered(method):
    """What a store says of hashes never changes, and starting git is most of a pass's time."""
    answers = {}

    def remembering(store, *args, **options):
        if store.path != paths.cache() / "git":  # a stand-in's, which has branches
            return method(store, *args, **options)
        args = [list(each) if isinstance(each, Iterator) else each for each in args]
        key = repr((store.path, (store.path / "HEAD").stat().st_ctime_ns, args, options))
        if not answers.get(key):  # "no" may change with the next fetch
            answers[key] = method(store, *args, **options)
        return copy(answers[key])

    return remembering


def pretending(monkeypatch, capsys=None):
    runner = Pretend(capsys, monkeypatch)
    monkeypatch.setattr(scheduler, "LocalRunner", lambda: runner)
    monkeypatch.setattr(scheduler, "_LOCAL_POLL", 0)
    monkeypatch.setattr(Session, "clock", lambda self: time.time() + runner.later)
    monkeypatch.setattr("lockstep.cli.main.prepare_process", lambda: None)
    monkeypatch.setattr(
        toolchain, "find_julia", lambda wanted: toolchain.Julia(Path(), assumed_version(wanted))
    )
    for module in (adaptations, released_run):
        monkeypatch.setattr(module, "uses_of_changes", lambda *_: {})
    monkeypatch.setattr(adaptations, "by_mining", lambda *_: None, raising=False)
    for name in _PURE:
        monkeypatch.setattr(Store, name, _remembered(getattr(Store, name)))
    return runner


@pytest.fixture
def pretend(capsys, monkeypatch):
    return pretending(monkeypatch, capsys)
