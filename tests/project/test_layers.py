"""Imports run one way, and decisions touch nothing."""

import ast
from pathlib import Path

import lockstep

ROOT = Path(lockstep.__file__).parent
ROWS = [
    "",
    "julia forge",
    "plan job",
    "adapt judge runners",
    "rollout",
    "report",
    "reconcile",
    "demo",
    "cli",
]
LEVEL = {folder: level for level, row in enumerate(ROWS) for folder in row.split() or [""]}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def folder_of(parts):
    return parts[0] if parts and parts[0] in LEVEL else ""


def test_a_folder_imports_only_from_the_rows_below():
    assert {each.parent.name for each in ROOT.glob("*/__init__.py")} == LEVEL.keys() - {""}
    upward = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in ROOT.rglob("*.py")
        if path.parent != ROOT or path.stem not in ("__init__", "__main__")
        for name in imports(path)
        if name.startswith("lockstep.")
        and (own := folder_of(path.relative_to(ROOT).parts))
        != (other := folder_of(name.split(".")[1:]))
        and LEVEL[other] >= LEVEL[own]
    ]
    assert upward == []


def test_decisions_import_nothing_that_reads_or_writes():
    pure = [*ROOT.glob("judge/*.py"), ROOT / "rollout/assess.py", ROOT / "rollout/decide.py"]
    effects = (
        "os",
        "subprocess",
        "time",
        "requests",
        "pathlib",
        "lockstep.files",
        "lockstep.forge.git",
    )
    found = [
        (path.name, name)
        for path in pure
        for name in imports(path)
        if f"{name}.".startswith(tuple(f"{e}." for e in effects))
    ]
    assert found == []


def test_pygithub_stays_inside_the_adapter():
    users = {
        path.parent.name
        for path in ROOT.rglob("*.py")
        for name in imports(path)
        if name.split(".")[0] == "github"
    }
    assert users == {"forge"}
