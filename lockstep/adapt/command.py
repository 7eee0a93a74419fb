"""What the manifest's adapter command is told, and what it may not do."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from lockstep import limits
from lockstep.adapt.adaptation import COMMAND_ORIGIN, Adaptation, Crossing
from lockstep.adapt.manual import check_links
from lockstep.adapt.uses import Use
from lockstep.english import count, listed
from lockstep.errors import BadInput, Unavailable
from lockstep.forge.git import Store
from lockstep.job.document import AdapterCall, Result

DIFF_BYTES = 4 * limits.MIB  # of each diff in a brief

_CI = GitIgnoreSpec.from_lines(
    [
        *(".github/", ".buildkite/", ".circleci/", ".ci/", ".forgejo/", ".gitea/", ".woodpecker*"),
        *(".gitlab/", ".gitlab-ci.y*ml", ".travis.y*ml", ".cirrus.*", ".drone.*", "*appveyor.y*ml"),
        *("azure-pipelines*.y*ml", "jenkinsfile", "bors.toml", "*codecov.y*ml", "codeowners"),
        *(".lockstep/", "lockstep.y*ml"),
    ]
)
_TESTS = GitIgnoreSpec.from_lines(["test/", "tests/"])
_CHECK = re.compile(rb"@(?:test(?!set|item|_broken|_skip)\w*|inferred)\b")
_SWITCH = re.compile(rb"@test_(?:broken|skip)\b|\b(?:skip|broken)\s*=|\bexit\(|\bif\s+false\b")
_COMMENT = re.compile(rb"#=.*?=#|#[^\n]*", re.DOTALL)
_TASK = """\
# Adapt this Julia package to {bumps}

The current folder is a copy of the package. Edit it so that its tests pass with the new version.
lockstep edits the [compat] bounds itself. A change to CI configuration is refused. Do not remove or
weaken tests: any change to them is named at the top of the pull request."""


class FailedTry(NamedTuple):
    why: str
    patch: bytes = b""


class Brief(NamedTuple):
    crossings: Sequence[Crossing]
    failure: str = ""
    uses: Sequence[Use] = ()
    sibling_fixes: Sequence[tuple[str, bytes]] = ()  # each repository's diff
    earlier: Sequence[FailedTry] = ()

    def call(self, store: Store, command: str, tree: str) -> AdapterCall:
        bumps = " ".join(f"{each.name}@{each.new_version}" for each in self.crossings)
        diff = _text(b"".join(_upstream_diff(store, each) for each in self.crossings))
        uses = (
            f"{u.path}:{u.line}: {u.package}.{u.name} {u.change}. {u.new_form}" for u in self.uses
        )
        sections = {"The failure": self.failure}
        for number, (why, patch) in enumerate(self.earlier, start=1):
            sections[f"Why try {number} failed"] = why
            sections[f"What try {number} changed, which is not in this copy"] = _text(patch)
        sections["Uses of what changed"] = "\n".join(map(str.strip, uses))
        sections |= {f"How {name} was adapted": _text(fix) for name, fix in self.sibling_fixes}
        sections["The upstream's diff"] = diff
        brief = [_TASK.format(bumps=bumps)]
        brief += [f"## {title}\n\n{text}" for title, text in sections.items() if text]
        return AdapterCall(
            command=command,
            tree=tree,
            env={"LOCKSTEP_BUMPS": bumps, "LOCKSTEP_ATTEMPT": str(len(self.earlier) + 1)},
            files={
                "LOCKSTEP_BRIEF": "\n\n".join(brief) + "\n",
                "LOCKSTEP_FAILURE": self.earlier[-1].why if self.earlier else self.failure,
                "LOCKSTEP_UPSTREAM_DIFF": diff,
            },
        )


def from_result(store: Store, tree: str, result: Result) -> Adaptation | None:
    """The command's patch on `tree`. Raises where it failed or went too far."""
    if result.error:
        raise Unavailable(result.error)
    if not result.patch:
        return None
    adapted = store.with_patch(tree, result.patch, "The adapter command's patch")
    if touched := [path for path in _changed(store, tree, adapted) if _CI.match_file(path.lower())]:
        raise BadInput(
            f"The adapter command changed CI configuration ({listed(touched)}), "
            "so its changes were dropped."
        )
    check_links(store, tree, adapted, "The adapter command")
    return Adaptation(COMMAND_ORIGIN, adapted)


def changes_to_tests(store: Store, before: str, after: str) -> list[str]:
    """One alert for each test file that the command touched.

    Any edit can blunt a test, so each is named. The counts only say where to look first.
    """
    paths = [path for path in _changed(store, before, after) if _TESTS.match_file(path)]
    old, new = store.read(before, paths), store.read(after, paths)
    alerts = []
    for path in (each for each in paths if each in old):
        was, now = (_COMMENT.sub(b"", files.get(path, b"")) for files in (old, new))
        checks, switches, includes = (
            len(pattern.findall(now)) - len(pattern.findall(was))
            for pattern in (_CHECK, _SWITCH, re.compile(rb"\binclude\("))
        )
        losses = [f"has {count(-checks, 'test')} fewer"] * (checks < 0)
        losses += [f"includes {count(-includes, 'file')} fewer"] * (includes < 0)
        losses += [f"skips or expects failure in {count(switches, 'more place')}"] * (switches > 0)
        if path not in new:
            alerts.append(f"The adapter command removed tests: it deleted {path}.")
        elif losses:
            alerts.append(f"The adapter command weakened tests: {path} {listed(losses)}.")
        else:
            alerts.append(f"The adapter command edited tests, and may have weakened them: {path}.")
    return alerts


def _changed(store: Store, before: str, after: str) -> list[str]:
    return sorted(
        {path for path, _ in store.listing(before).items() ^ store.listing(after).items()}
    )


def _text(diff: bytes) -> str:
    note = f"\n[cut at {DIFF_BYTES // limits.MIB} MiB]\n" * (len(diff) > DIFF_BYTES)
    return diff[:DIFF_BYTES].decode(errors="replace") + note


def _upstream_diff(store: Store, crossing: Crossing) -> bytes:
    if not crossing.old_tree or not crossing.new_tree:
        return b""
    prefixes = (f"--src-prefix=a/{crossing.name}/", f"--dst-prefix=b/{crossing.name}/")
    diff = store.diff(crossing.old_tree, crossing.new_tree, *prefixes)
    return re.sub(rb"(?ms)^GIT binary patch\n.*?(?=^diff --git |\Z)", b"", diff)
