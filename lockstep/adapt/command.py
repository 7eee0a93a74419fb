"""Adapting by a command that the maintainer configured."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from lockstep.adapt.adaptation import Adaptation, Crossing
from lockstep.adapt.manual import check_links
from lockstep.errors import Unavailable
from lockstep.forge.git import Store
from lockstep.host import process

_TAIL_LINES = 20


def by_command(
    store: Store,
    tree: str,
    crossings: Sequence[Crossing],
    failure: str,
    command: str,
    timeout: float,
) -> Adaptation | None:
    """Whatever the command leaves in its copy of `tree`, less what git ignores."""
    with tempfile.TemporaryDirectory(prefix="lockstep-", ignore_cleanup_errors=True) as name:
        checkout, diff, report, log = (
            Path(name, each) for each in ("checkout", "upstream.diff", "failure.txt", "log")
        )
        store.export(tree, checkout)
        # Line endings and filters can make a copy differ from its tree before anything ran.
        untouched = store.with_folder(tree, checkout)
        diff.write_bytes(b"".join(_upstream_diff(store, each) for each in crossings))
        report.write_text(failure, encoding="utf-8", errors="replace")
        env = process.tokenless_environment() | {
            "LOCKSTEP_UPSTREAM_DIFF": str(diff),
            "LOCKSTEP_FAILURE": str(report),
            "LOCKSTEP_BUMPS": " ".join(f"{each.name}@{each.new_version}" for each in crossings),
        }
        code = process.run(["sh", "-c", command], cwd=checkout, env=env, timeout=timeout, log=log)
        if code != 0:
            ending = f"ran past {timeout:g} s" if code is None else f"exited with {code}"
            tail = log.read_bytes().decode(errors="replace").splitlines()[-_TAIL_LINES:]
            raise Unavailable(
                "\n".join([f"The adapter command {ending}, so its changes were dropped.", *tail])
            )
        result = store.with_folder(tree, checkout)
    if result == untouched:
        return None
    check_links(store, tree, result, "The adapter command")
    return Adaptation("the adapter command", result)


def _upstream_diff(store: Store, crossing: Crossing) -> bytes:
    if not crossing.old_tree or not crossing.new_tree:
        return b""
    prefixes = (f"--src-prefix=a/{crossing.name}/", f"--dst-prefix=b/{crossing.name}/")
    return store.diff(crossing.old_tree, crossing.new_tree, *prefixes)
