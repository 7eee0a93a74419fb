"""The summary of a job on GitHub Actions."""

import os
from pathlib import Path


def append(markdown: str) -> None:
    """Does nothing anywhere else."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(f"\n{markdown}\n")
