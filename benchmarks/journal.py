"""What a journal's age costs: 100,000 entries beside 1,000, in CPU time with git's.

Both begin as lockstep 0.1.0 stored them, with an open rollout that is older than all the rest. The
large one is measured at its worst: the rollout's results are in the archive, and the newest tree is
almost full again.
"""

import hashlib
import os
import sys
import time
from itertools import count, islice

import pytest

from benchmarks.harness import Figure, cost, cpu_seconds, scratch
from benchmarks.sync_time import PRETENDING
from lockstep.cli.options import Scope
from lockstep.forge.git import Store
from lockstep.job.document import Result
from lockstep.journal.archive import VOLUME
from lockstep.journal.jobs import Claim, Dispatch, Recorded
from lockstep.journal.journal import Journal
from lockstep.rollout.sync import Sync, propose_rollout
from tests.support.pretend import pretending
from tests.support.scenes import OLD, chain, release
from tests.support.world import World

BRANCH, ADDED, RUNS = "lockstep-journal", 30, 3


def remote_jobs():
    for number in count():
        job, now = f"{hashlib.sha256(b'%d' % number).hexdigest()[:20]}-0", time.time()
        versions = {f"Package{each}": f"1.{(number + each) % 9}.0" for each in range(40)}
        result = Result(job=job, status="finished", exit_code=0, tests=number, versions=versions)
        yield Claim(time=now, job=job, by=job, runner="gpu")
        yield Dispatch(time=now, job=job, handle=str(number))
        yield Recorded(time=now, job=job, result=result)


def append(control, entries):
    """In one commit."""
    ref = f"refs/heads/{BRANCH}"
    stream = [f"commit {ref}\ncommitter a <a> 1 +0000\ndata 0\nfrom {ref}^0\n"]
    for each in entries:
        path, text = f"{each.folder}/{'/'.join(each.key)}.json", each.model_dump_json()
        stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
    control.git("fast-import", "--quiet", stdin="".join(stream).encode())


def costs(size):
    """Of opening the journal and adding an entry, and of `status` on an empty cache."""
    with scratch() as folder:
        world, control, entries = World(folder / "world"), Store(folder / "control"), remote_jobs()
        chain(world)
        world.manifest["control"] = str(control.path)
        with pytest.MonkeyPatch.context() as patch:
            pretending(patch)
            bump = release(world, code=OLD)
            session = Scope(str(world.save()), None, ()).session()
            session.journal.add(started := propose_rollout(session, [bump]))
            assert not Sync(session).advance(started).errors

        def add(number):
            began = cpu_seconds()
            for entry in islice(entries, number):
                assert Journal(Store(), str(control.path), BRANCH).add(entry)
            return (cpu_seconds() - began) / number

        later = VOLUME - 2 * ADDED
        append(control, islice(entries, size - later))
        first = add(1)
        append(control, islice(entries, later))
        add(1)
        adding = add(ADDED)

        command = [sys.executable, "-c", PRETENDING, "status", "--manifest", world.save()]
        caches = (os.environ | {"XDG_CACHE_HOME": str(folder / f"empty{n}")} for n in range(RUNS))
        runs = [cost(command, env=env) for env in caches]
        assert not any(each.exit_code for each in runs)
        return first, adding, min(each.cpu_seconds for each in runs)


def measure():
    (_, *few), (archiving, *many) = costs(1_000), costs(100_000)
    print(f"       the first write, which archives 100,000 entries, took {archiving:.0f} CPU s")
    for what, small, large in zip(("one more", "`status`"), few, many, strict=True):
        beside = f"{large:.3f} and {small:.3f} CPU s"
        yield Figure(f"{what} with 100,000 entries over 1,000", large / small, 2, beside)
