"""Which lines of the subject ran, from the .cov files that Julia leaves beside them."""

import glob
import re
from pathlib import Path

from lockstep.job.events import SCRIPTS
from lockstep.job.workspace import Workspace


def collect(workspace: Workspace) -> dict[str, dict[int, int]]:
    """For src/ and ext/ of each package in the subject's checkout."""
    root = workspace.subject.root
    hits = {
        file: _hits(file)
        for source in workspace.sources.values()
        if source.root == root
        for folder in ("src", "ext")
        for file in sorted((source.folder / folder).rglob("*.jl"))
        if file.is_file()
    }
    folder = workspace.new_folder()
    parsed = workspace.run(folder, ["--compile=min", SCRIPTS / "lines.jl", folder, *hits])
    if parsed.exit_code != 0:
        return {}  # without the functions that never ran, any figure would flatter
    for file, *numbers in parsed["function"]:
        counted, lines = hits[Path(file)], list(map(int, numbers))
        if not counted.keys() & lines:
            counted.update(dict.fromkeys(lines, 0))
    return {
        file.relative_to(root).as_posix(): dict(sorted(counted.items()))
        for file, counted in hits.items()
        if counted
    }


def _hits(file: Path) -> dict[int, int]:
    hits: dict[int, int] = {}
    for report in file.parent.glob(f"{glob.escape(file.name)}.*.cov"):  # one for each process
        for number, line in enumerate(report.read_bytes().split(b"\n"), 1):
            if count := re.match(rb" *(\d+)", line):
                hits[number] = hits.get(number, 0) + int(count[1])
    return hits
