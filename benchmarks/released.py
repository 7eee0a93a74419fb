"""`test --released` on generated registries, with a pretend worker: order, and cost at scale."""

import multiprocessing
import random
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from benchmarks.harness import Figure, cpu_seconds, scratch
from lockstep.ecosystem.manifest import Manifest, Suite
from lockstep.job.document import Failure, Loaded, Result
from lockstep.julia.registry.registries import Registries
from lockstep.released.run import ReleasedCI, ReleasedOptions
from lockstep.scheduler import scheduler
from lockstep.scheduler.results import ResultStore
from lockstep.session.session import Session
from tests.support.registries import release, write_registry
from tests.support.scenes import OLD, propose
from tests.support.world import World, git, package

BREAKS, JOB_SECONDS = 5, 1.0


class Worker:
    """Every job takes as long. Two of the `broken` packages do not load; the rest fail a test."""

    def __init__(self, broken, seconds):
        self.broken, self.seconds, self.running, self.first_break = broken, seconds, {}, None

    def submit(self, job):
        self.running[job.id] = job, time.monotonic() + self.seconds
        return job.id

    def result(self, handle, _):
        job, end = self.running[handle]
        if time.monotonic() < end:
            return None
        del self.running[handle]
        subject, (upstream,) = job.environment.subject, job.environment.watched
        broken = self.broken[:2] if job.task.script else self.broken
        fails = subject.name in broken and "baseline" not in job.label
        if fails and job.attempt:  # the rerun that confirms it
            self.first_break = self.first_break or time.monotonic()
        copy = {"name": "", "version": "", "tree": None, "path": "", "expected": True}
        return Result(
            job=job.id,
            status="finished",
            exit_code=int(fails),
            tests=1,
            failures=[Failure(testset=(), expression="f()")] * fails,
            loaded=[Loaded(uuid=upstream, **copy)],
            also_loaded=[Loaded(uuid=subject.uuid, **copy)],
        )

    def close(self):
        pass


def generated(world, names, broken):
    """A registry of Base1 and these dependents, whose sources are folders of one repository."""
    world.add("Base1", code=f"{OLD}\nkept(x) = x")
    files = {}
    for name in names:
        code = f"f() = Base1.{'old' if name in broken else 'kept'}(1)"
        files |= package(name, deps={"Base1": "1"}, code=code, at=name)
    world.commit("all", files)
    trees = dict(
        row.split()[:1:-1] for row in git(world.path("all"), "ls-tree", "main").split("\n")
    )
    listed = [release(f"{n} 1.0.0", {"Base1": "1"})._replace(tree=trees[n]) for n in names]
    return Registries.open([world.registry, write_registry(world.root / "Many", listed, "Many")])


def run(dependents, breaks, job_seconds):
    """Seconds in all, until the first break, and of CPU; and the peak memory in MiB."""
    names = [f"P{number}" for number in range(dependents)]
    worker = Worker(random.Random(1).sample(names, breaks), job_seconds)
    with scratch() as folder, mock.patch.object(scheduler, "LocalRunner", lambda: worker):
        world = World(folder)
        session = Session(Manifest(), generated(world, names, worker.broken), "bench")
        session.fetch_history(str(world.path("all")))
        bump = propose(world, "1.1.0", "kept(x) = x").replace("repos/", f"{folder}/repos/")
        began, cpu = time.monotonic(), cpu_seconds()
        results, options = (
            ResultStore(session, journaled=False),
            ReleasedOptions(Suite(julia="1.12")),
        )
        ci = ReleasedCI(session, session.bumps([bump]), results, options)
        scheduler.Scheduler(session, results).drive(ci.run(), wait=True)
        findings = ci.report({}).findings
        assert {each.package for each in findings if not each.passes} == set(worker.broken)
        first = (worker.first_break or began) - began
        mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return time.monotonic() - began, first, cpu_seconds() - cpu, mib


def alone(*args):
    """In a process of its own, so that the peak memory is this run's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(run, *args).result()


def measure():
    whole, first, _, _ = alone(200, BREAKS, JOB_SECONDS)
    beside = f"{first:.0f} s of {whole:.0f} s"
    yield Figure("the first of 5 breaks among 200 dependents", first / whole, 0.1, beside)
    (_, _, few, _), (_, _, many, mib) = alone(500, 0, 0), alone(5_000, 0, 0)
    beside = f"{many:.0f} and {few:.0f} CPU s"
    yield Figure("the dispatcher's time for 5,000 dependents over 500", many / few, 12, beside)
    yield Figure("its MiB for 5,000", mib, 500, "the peak")
