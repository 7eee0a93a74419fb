"""The tutorial, typed into bash. What it and the README show is what the commands print."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.manual.shown import ROOT, blocks

TUTORIAL = ROOT / "docs/start/tutorial.md"


def transcript(page):
    """Each command, with the output that is shown for it."""
    text = "".join(blocks(page, "console"))
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)


def is_shown(shown, printed):
    """… stands for the rest of a path or, on a line of its own, for any lines."""
    lines = [
        r"(?:.*\n)*" if line == "…" else re.escape(line).replace("…", ".+") + r"\n"
        for line in shown.splitlines()
    ]
    return re.fullmatch(re.sub(r"\b[0-9a-f]{7}\b", "[0-9a-f]{7}", "".join(lines)), printed)


def test_only_hashes_and_what_is_left_out_may_differ():
    shown = "green (ef2c685)\n…\nlog: …/log.txt\n"
    assert is_shown(shown, "green (0000000)\na\nb\nlog: /a/log.txt\n")
    assert not is_shown(shown, "flaky (ef2c685)\nlog: /a/log.txt\n")
    assert not is_shown(shown, "green (ef2c685)\nlog: /a/log.txt\nmore\n")


@pytest.mark.julia
def test_the_tutorial_and_the_readme(tmp_path):
    folder, printed = tmp_path, {}
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for line, shown in transcript(TUTORIAL):
        if line.startswith("cd "):
            folder /= line.removeprefix("cd ")
            continue
        done = subprocess.run(
            ["bash", "-c", line], cwd=folder, env=env, capture_output=True, text=True
        )
        said = f"$ {line}\n{done.stdout}{done.stderr}"
        assert is_shown(shown, done.stdout) and done.returncode == ("regressed" in shown), said
        printed[line] = done.stdout
    assert "every main is green" in printed["lockstep sync"]
    ((line, shown),) = transcript(ROOT / "README.md")
    assert is_shown(shown, printed[line])
