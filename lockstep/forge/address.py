"""The ways in which people name a repository or a pull request."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from lockstep.errors import BadInput

_SCP = re.compile(r"[\w.-]+@([\w.-]+):(.+)")
_PULL = re.compile(r"(https?://[^\s/]+/[\w.-]+/[\w.-]+)/pull/([0-9]{1,18})(?:[/#?]\S*)?")


class PullAddress(NamedTuple):
    repo: str  # the repository's URL
    number: int

    def __str__(self) -> str:
        return f"{self.repo}/pull/{self.number}"


def is_url(location: str) -> bool:
    return bool(_SCP.fullmatch(location)) or (
        "://" in location and not location.startswith("file://")
    )


def locate(location: str, base: Path) -> str:
    """One spelling for each repository: an https URL without `.git`, or an absolute path."""
    try:
        return _located(location.strip(), base)
    except (ValueError, RuntimeError) as error:
        raise BadInput(f"{location!r} is neither a path nor a URL: {error}.") from error


def _located(location: str, base: Path) -> str:
    if not is_url(location):
        path = unquote(urlsplit(location).path) if location.startswith("file://") else location
        return str((base / Path(path).expanduser()).resolve())
    if scp := _SCP.fullmatch(location):
        location = f"https://{scp[1]}/{scp[2].lstrip('/')}"
    url = urlsplit(location)
    # Dropping the user part keeps a pasted token out of logs, jobs and the journal.
    scheme, host = url.scheme, url.netloc.rpartition("@")[2]
    if scheme in ("ssh", "git"):
        scheme, host = "https", url.hostname or ""
    return f"{scheme}://{host}{url.path.rstrip('/').removesuffix('.git')}"


def same_repository(one: str, other: str) -> bool:
    return locate(one, Path()).casefold() == locate(other, Path()).casefold()


def slug(url: str) -> str:
    """`owner/name`."""
    return "/".join(locate(url, Path()).split("/")[-2:])


def pull_address(text: str) -> PullAddress | None:
    match = _PULL.fullmatch(text.strip())
    return PullAddress(match[1], int(match[2])) if match else None
