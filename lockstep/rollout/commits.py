"""The commits that lockstep proposes: the bounds, each adaptation, the pins, a new version."""

import re
import tomllib
from collections.abc import Sequence
from difflib import SequenceMatcher

from lockstep.adapt.adaptation import COMMAND_ORIGIN, Adaptation
from lockstep.ecosystem.repository import Repository
from lockstep.forge.git import Store
from lockstep.forge.objects import EMAIL, Commit
from lockstep.forge.trees import PatchDoesNotApply
from lockstep.julia import bounds
from lockstep.julia.editing import with_version
from lockstep.julia.pins import Pin, with_pins
from lockstep.julia.project import Project, project_files
from lockstep.julia.version import Version, next_version
from lockstep.reverse_ci.change import Change, EditedBound
from lockstep.rollout.snapshot import Branch

PIN, UNPIN = "Pin unreleased upstreams (temporary)", "Drop the temporary pins"
RERUN = "Run CI now that this is no draft"
_RELEASE, _SEARCHED_COMMITS = "Release ", 500
_ORIGIN = re.compile(r"^Adapted-from: (.+)$", re.MULTILINE)
_AUTHOR = re.compile(r"^Co-authored-by: (.+)$", re.MULTILINE)


def fresh_branch(
    store: Store, change: Change, title: str, pins: Sequence[Pin], subject: str | None
) -> str:
    """On top of the default branch. `subject` replaces the usual one of the bounds' commit."""
    main, tip = change.main, change.main.commit
    if entries := change.entries:
        tip = store.commit(_with(store, main, entries).tree, _bounds_message(entries, subject), tip)
    for adaptation in change.adaptations:
        adapted = main.at(store, adaptation.tree)
        is_last = adaptation is change.adaptations[-1]
        tree = change.final.tree if is_last else _with(store, adapted, entries).tree
        if tree != store.tree(tip):
            trailers = [f"Adapted-from: {adaptation.origin}"]
            trailers += [f"Co-authored-by: {author}" for author in adaptation.authors]
            tip = store.commit(tree, "\n".join([f"Adapt to {title}", "", *trailers]), tip)
    return _pinned(store, main, tip, pins)


def extended_branch(store: Store, change: Change, branch: Branch, pins: Sequence[Pin]) -> str:
    """A person has committed to it, so commits are only added; none that they have undone."""
    main, tip = change.main, branch.tip
    message = _bounds_message(change.lacking)
    if change.lacking and not any(each.message == message for each in branch.commits):
        tip = _commit(
            store, _with(store, main.at_commit(store, tip), change.lacking).tree, message, tip
        )
    if pin := pin_commit(branch):
        if pin.message == _pin_message(pins):
            return tip
        without = _commit(store, _without(store, tip, pin), UNPIN, tip)
        if without == tip:
            return tip  # a person has edited the pins, or taken them out
        tip = without
    return _pinned(store, main, tip, pins)


def repinned_branch(store: Store, main: Repository, branch: Branch, pins: Sequence[Pin]) -> str:
    """lockstep's own branch with its code as it is, and only its pins moved."""
    code = next(
        (each.sha for each in branch.commits if each.subject not in (PIN, RERUN)), main.commit
    )
    return _pinned(store, main, code, pins)


def rerun(store: Store, tip: str) -> str:
    """A commit that changes nothing: a push is the one thing that starts every kind of CI."""
    return store.commit(store.tree(tip), RERUN, tip)


def with_reruns(branch: Branch | None, desired: str) -> str:
    """The branch's tip, where that is `desired` with only such commits on top."""
    below = (each.sha for each in (branch.commits if branch else ()) if each.subject != RERUN)
    return branch.tip if branch and next(below, None) == desired else desired


def has_command_code(branch: Branch) -> bool:
    """Whether the adapter command wrote some of it, even if a person has squashed that since."""
    origins = (origin for each in branch.commits for origin in _ORIGIN.findall(each.message))
    return any(COMMAND_ORIGIN in each for each in origins)


def pin_commit(branch: Branch) -> Commit | None:
    """The one that is in force. It is known by its author, which a person's rebase keeps."""
    authored = (each for each in branch.commits if each.author.endswith(f"<{EMAIL}>"))
    last = next((each for each in authored if each.subject in (PIN, UNPIN)), None)
    return last if last and last.subject == PIN else None


def kept_adaptations(store: Store, main: Repository, branch: Branch) -> tuple[Adaptation, ...]:
    """Those on lockstep's own branch, moved onto the default branch as it is now."""
    kept: list[Adaptation] = []
    for commit in reversed(branch.commits):
        if origin := _ORIGIN.search(commit.message):
            patch = store.diff(f"{commit.sha}^", commit.sha)
            tree = kept[-1].tree if kept else main.tree
            try:
                tree = store.with_patch(tree, patch, origin[1])
            except PatchDoesNotApply:
                return ()
            kept.append(Adaptation(origin[1], tree, tuple(_AUTHOR.findall(commit.message))))
    return tuple(kept)


def announce(
    store: Store, main: Repository, versions: dict[str, Version], released: dict[str, Version]
) -> tuple[dict[str, Version], str | None]:
    """Sets new versions, by package name. A sibling that pins one with `=` has to be released
    too, so the versions come back complete, with the commit if any file changes."""
    versions, entries = dict(versions), dict[str, dict[str, str]]()
    pending = list(versions)
    while pending:
        name = pending.pop()
        for project in main.projects:
            old = project.compat.get(name)
            if old and (new := bounds.replace(old, versions[name])) != old:
                entries.setdefault(project.path, {})[name] = new
                if project.name in released and project.name not in versions:
                    versions[project.name] = next_version(project.version, released[project.name])
                    pending.append(project.name)
    edited = main.with_bounds(store, entries)
    stale = {p.path: p for p in main.packages if versions.get(str(p.name), p.version) != p.version}
    files = store.read(edited.tree, stale)
    changes = {
        path: with_version(data, str(versions[str(stale[path].name)]))
        for path, data in files.items()
    }
    tree = store.with_files(edited.tree, changes)
    subject = _RELEASE + ", ".join(f"{name} {version}" for name, version in versions.items())
    return versions, None if tree == main.tree else store.commit(tree, subject, main.commit)


def was_announced(store: Store, main: Repository, name: str, version: Version) -> bool:
    """Whether a commit of `announce` has lately been on the default branch, squashed or not."""
    subjects = (each.subject for each in store.log(f"-{_SEARCHED_COMMITS}", main.commit))
    releases = (each.removeprefix(_RELEASE) for each in subjects if each.startswith(_RELEASE))
    return any(f"{name} {version}" in re.split(r", | \(#", each) for each in releases)


def _with(store: Store, repo: Repository, entries: Sequence[EditedBound]) -> Repository:
    present = {(project.path, name) for project in repo.projects for name in project.compat}
    by_file: dict[str, dict[str, str]] = {}
    for entry in entries:
        if entry[:2] in present:
            by_file.setdefault(entry.path, {})[entry.dependency] = entry.new
    return repo.with_bounds(store, by_file)


def _bounds_message(entries: Sequence[EditedBound], subject: str | None = None) -> str:
    names = ", ".join(dict.fromkeys(entry.dependency for entry in entries))
    lines = (f'{path}: {name} "{old}" -> "{new}"' for path, name, old, new in entries)
    return "\n".join([subject or f"Bump compat for {names}", "", *lines])


def _pin_message(pins: Sequence[Pin]) -> str:
    return "\n".join([PIN, "", *(f"{pin.name}: {pin.url}#{pin.rev}" for pin in pins)])


def _pinned(store: Store, main: Repository, tip: str, pins: Sequence[Pin]) -> str:
    if not pins:
        return tip
    projects: dict[str, Project] = {each.path: each for each in main.at_commit(store, tip).projects}
    files = store.read(tip, projects)
    changes = {path: with_pins(data, projects[path], pins) for path, data in files.items()}
    changed = {path: data for path, data in changes.items() if data != files[path]}
    return _commit(store, store.with_files(tip, changed), _pin_message(pins), tip)


def _without(store: Store, tip: str, pin: Commit) -> str:
    """The tree of `tip`, less what `pin` added. A revert would clash with an edit beside it."""
    paths = project_files(store.listing(pin.sha))
    before, pinned, now = (store.read(each, paths) for each in (f"{pin.sha}^", pin.sha, tip))
    changed = [path for path in now if before[path] != pinned[path]]
    return store.with_files(tip, {p: unpinned(now[p], before[p], pinned[p]) for p in changed})


def unpinned(now: bytes, before: bytes, pinned: bytes) -> bytes:
    """`now` less the pins, or as it is where a person has edited them or added to their table."""
    old, new, rest = before.splitlines(), pinned.splitlines(), now
    for kind, _, _, start, end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "insert":
            head, _, tail = rest.rpartition(b"".join(pinned.splitlines(True)[start:end]))
            rest = head + tail
    is_exact = _values(rest) == _values(now) - (_values(pinned) - _values(before))
    return rest if is_exact else now


def _values(data: bytes) -> set[tuple[str, str, str]]:
    """Each entry of each table."""
    try:
        tables = tomllib.loads(data.decode("utf-8-sig")).items()
    except ValueError:
        return {("", "", repr(data))}  # equal to nothing but itself
    return {
        (name, k, repr(v))
        for name, table in tables
        if isinstance(table, dict)
        for k, v in table.items()
    }


def _commit(store: Store, tree: str, message: str, parent: str) -> str:
    return parent if tree == store.tree(parent) else store.commit(tree, message, parent)
