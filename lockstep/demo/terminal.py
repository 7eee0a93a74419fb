"""Running lockstep as a user would, and holding it to what the story says."""

import json
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from lockstep.errors import LockstepError


class NotAsTold(LockstepError):
    """A command's outcome is not the one that the story needs."""


@dataclass(frozen=True)
class Terminal:
    folder: Path

    def heading(self, text: str) -> None:
        click.secho(f"\n{text}\n{'=' * len(text)}", bold=True)

    def say(self, text: str) -> None:
        click.secho(f"\n{click.wrap_text(text, 100, '# ', '# ')}", fg="cyan")

    def run(self, *args: str, exit_code: int = 0) -> None:
        """Shows the command and its output."""
        command = shlex.join(["lockstep", *args])
        click.secho(f"\n$ {command}", bold=True)
        done = subprocess.run([sys.executable, "-m", "lockstep", *args], cwd=self.folder)
        self.expect(f"the exit code of `{command}`", done.returncode, exit_code)

    def ask(self, *args: str) -> Any:
        """A command's JSON, unseen. After `run` it costs little, since results are kept."""
        command = [sys.executable, "-m", "lockstep", *args, "--json"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if not done.stdout:
            raise NotAsTold(f"`lockstep {shlex.join(args)} --json` failed: {done.stderr.strip()}")
        return json.loads(done.stdout)

    def expect(self, what: str, found: object, told: object) -> None:
        if found != told:
            raise NotAsTold(
                f"The demo went wrong: {what} should be {told}, and is {found}.",
                f"{self.folder} is left as it was then.",
            )
