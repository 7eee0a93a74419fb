"""A kill, or a disk that fills, at a chosen step of a command that runs in a forked process."""

import gc
import os
import pickle
import resource
import shutil
import signal
import sys
import traceback
from itertools import count

from lockstep.host import paths
from lockstep.host.files import DRAFT_SUFFIX
from tests.support.world import Run

_GIT_WRITES = {"init", "clone", "archive", "fetch", "push", "add", "apply", "commit-tree"}


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def full_disk():
    """Not at once, so that a write is cut short. Git inherits it."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (16, 16))


def _is_write(event, args):
    if event == "subprocess.Popen":
        return not _GIT_WRITES.isdisjoint(args[1])
    if event == "open":
        return str(args[0]).endswith(DRAFT_SUFFIX)
    return event in ("os.rename", "os.rmdir", "sqlite3.connect/handle")


def struck(command, accident, step):
    """What `command` returns, None if it was killed, and how many steps it took."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            said = pipe.read()
        os.waitpid(child, 0)
        return pickle.loads(said) if said else (None, step)
    gc.disable()  # a collection would copy all of pytest's memory
    steps = count()

    def watch(event, args):
        if _is_write(event, args) and next(steps) == step:
            accident()

    try:
        sys.dont_write_bytecode = True
        sys.addaudithook(watch)
        try:
            done = command()
        except Exception:
            done = Run(1, "", traceback.format_exc())
        with os.fdopen(writing, "wb") as pipe:
            pickle.dump((done, next(steps)), pipe)
    finally:
        os._exit(0)


def recovers(folder, command, accident, outcome, *, most=12, meanwhile=lambda: None):
    """Strikes `command` at up to `most` steps, evenly spread and each time from the same start.

    Running it again must give the `outcome` of an undisturbed run.
    """
    changing = [folder, paths.cache(), paths.state()]
    saved = [each.with_name(f"{each.name}.saved") for each in changing]
    for each, copy in zip(changing, saved, strict=True):
        each.mkdir(parents=True, exist_ok=True)
        shutil.copytree(each, copy, symlinks=True)
    done, steps = struck(command, accident, None)
    assert done.code == 0, done
    expected, stopped = outcome(done), 0
    for step in sorted({number * steps // most for number in range(most)}):
        for each, copy in zip(changing, saved, strict=True):
            shutil.rmtree(each)
            shutil.copytree(copy, each, symlinks=True)
        done, _ = struck(command, accident, step)
        stopped += not done or done.code != 0
        if done and done.code:
            assert done.code == 3, (step, done)
            assert any(cause in done.out + done.err for cause in _CAUSES), (
                f"{step}: {done.out}{done.err}"
            )
        meanwhile()
        done, _ = struck(command, accident, None)
        assert done.code == 0, (step, done)
        assert outcome(done) == expected, step
    assert stopped


_CAUSES = ("File too large", "File size limit exceeded", "disk")
