"""Results that one build of a pipeline leaves in a folder, as baselines for later builds.

Two rules keep a fork from hiding a regression. A build that may run a stranger's code writes to a
subfolder which no other reads. And only passes are taken, so a kept result excuses no failure.
"""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from lockstep import limits
from lockstep.document import Document
from lockstep.errors import BadInput, LockstepError
from lockstep.host import files
from lockstep.job.document import Result
from lockstep.journal.rollouts import digest

log = logging.getLogger(__name__)

KEPT_SECONDS = 7 * 86400  # drivers and hosts change, and no key holds those
_TRUSTED = "trusted"
_OWN_EVENTS = ("push", "schedule", "workflow_dispatch")


class Kept(Document):
    time: float
    result: Result


@dataclass(frozen=True)
class KeptBaselines:
    root: Path
    own: str  # the subfolder that this build writes

    @classmethod
    def of_this_build(cls, root: Path, outside_code: tuple[str, ...]) -> Self:
        """`outside_code` is what its arguments bring in from other places than its checkout."""
        marks = [*_proposal(), *outside_code]
        return cls(root, f"proposed/{digest(repr(marks))}" if marks else _TRUSTED)

    @property
    def is_trusted(self) -> bool:
        return self.own == _TRUSTED

    def find(self, key: str, now: float) -> Result | None:
        for folder in dict.fromkeys([_TRUSTED, self.own]):
            kept = read_kept(self.root / folder / f"{key}.json")
            if kept and 0 <= now - kept.time <= KEPT_SECONDS and _fits(key, kept.result):
                return kept.result
        return None

    def keep(self, results: dict[str, Result], now: float) -> None:
        """By key. What is too old to be used goes."""
        try:
            for key, result in results.items():
                if _fits(key, result):
                    kept = Kept(time=now, result=result)
                    files.write(self.root / self.own / f"{key}.json", kept.model_dump_json())
        except (LockstepError, OSError) as error:
            log.warning("No baseline is kept for later builds. %s", error)
        for path in [*self.root.glob(f"{_TRUSTED}/*.json"), *self.root.glob("proposed/*/*.json")]:
            with suppress(OSError):  # another build's, or gone already
                if now - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()
                    path.parent.rmdir()


def read_kept(path: Path) -> Kept | None:
    try:
        return Kept.model_validate_json(files.read_bytes(path, limits.RESULT_BYTES))
    except (BadInput, ValidationError):
        return None


def _fits(key: str, result: Result) -> bool:
    return result.job.startswith(f"{key}-") and result.is_clean and not result.logged


def _proposal() -> list[str]:
    """What tells this build's pull request from others; nothing for a build of the maintainers'."""
    env = os.environ
    if env.get("GITHUB_EVENT_NAME", "push") not in _OWN_EVENTS:
        names = ("GITHUB_REPOSITORY", "GITHUB_EVENT_NAME", "GITHUB_REF", "GITHUB_HEAD_REF")
    elif env.get("BUILDKITE_PULL_REQUEST", "false") != "false" or (
        env.get("BUILDKITE_BRANCH") != env.get("BUILDKITE_PIPELINE_DEFAULT_BRANCH")
    ):
        names = (
            "BUILDKITE_REPO",
            "BUILDKITE_PULL_REQUEST_REPO",
            "BUILDKITE_PULL_REQUEST",
            "BUILDKITE_BRANCH",
        )
    else:
        return []
    return [env.get(name, "") for name in names]
