"""Where one repository is hosted, as far as reading its pull requests and pushing go."""

from typing import Protocol

from lockstep.errors import BadInput
from lockstep.forge.address import PullAddress
from lockstep.forge.github import GitHub
from lockstep.forge.pulls import Pull


class Forge(Protocol):
    has_pulls: bool

    def pulls(self) -> list[Pull]:
        """Those that are open, newest first."""

    def pull(self, number: int) -> Pull: ...

    def needs_fork(self) -> bool: ...

    def push_target(self) -> str:
        """Where lockstep's branches go. Makes the fork, if it needs one."""


class GitHubRepository:
    """Reads each thing once, so that one observation does not contradict itself."""

    has_pulls = True

    def __init__(self, github: GitHub, url: str) -> None:
        self._github, self._url = github, url
        self._open: list[Pull] | None = None
        self._numbered: dict[int, Pull] = {}

    def pulls(self) -> list[Pull]:
        if self._open is None:
            self._open = self._github.pulls(self._url)
        return self._open

    def pull(self, number: int) -> Pull:
        if number not in self._numbered:
            self._numbered[number] = self._github.pull(self._url, number)
        return self._numbered[number]

    def needs_fork(self) -> bool:
        return self._github.needs_fork(self._url)

    def push_target(self) -> str:
        return self._github.push_target(self._url)


class PlainGit:
    """A path, or a host that lockstep knows only through git."""

    has_pulls = False

    def __init__(self, url: str) -> None:
        self._url = url

    def pulls(self) -> list[Pull]:
        return []

    def pull(self, number: int) -> Pull:
        raise BadInput(
            f"{PullAddress(self._url, number)} is not on the GitHub server in use.",
            "Set GITHUB_API_URL and GITHUB_SERVER_URL.",
        )

    def needs_fork(self) -> bool:
        return False

    def push_target(self) -> str:
        return self._url
