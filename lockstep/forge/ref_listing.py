"""A repository's refs in one request over a kept connection: `ls-refs` of gitprotocol-v2(5).

`git ls-remote` takes three processes, a new connection and two requests for the same answer.
"""

import re
import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from lockstep import __version__
from lockstep.forge.web import REQUEST_SECONDS
from lockstep.host.git import run_git

if TYPE_CHECKING:
    import requests

Refs = tuple[dict[str, str], dict[str, str]]  # where each points, and which are symbolic

_PREFIXES = ("HEAD", "refs/heads/", "refs/tags/")
_FLUSH, _DELIMITER = b"0000", b"0001"
_REF = re.compile(r"([0-9a-f]{40}) (\S+)(?: symref-target:(\S+))?(?: peeled:([0-9a-f]{40}))?\n?")
_HEADERS = {
    "Git-Protocol": "version=2",
    "Content-Type": "application/x-git-upload-pack-request",
    "Accept": "application/x-git-upload-pack-result",
    "User-Agent": f"git/2 lockstep/{__version__}",
}


class RefListing:
    def __init__(self, token: Callable[[str], str]) -> None:
        """`token` gives "" for a URL that is not to be asked."""
        self._token, self._thread = token, threading.local()

    def __call__(self, url: str) -> Refs | None:
        """None leaves it to git, which follows a repository that moved and explains a refusal."""
        if not (token := self._token(url)) or self._is_rerouted:
            return None
        import requests

        arguments = ("peel", "symrefs", *(f"ref-prefix {each}" for each in _PREFIXES))
        try:
            reply = self._connection().post(
                f"{url.rstrip('/')}/git-upload-pack",
                data=_packets("command=ls-refs") + _DELIMITER + _packets(*arguments) + _FLUSH,
                headers=_HEADERS,
                auth=("x-access-token", token),
                timeout=REQUEST_SECONDS,
                allow_redirects=False,
            )
        except requests.RequestException:
            return None
        return read_refs(reply.content) if reply.status_code == 200 else None

    @cached_property
    def _is_rerouted(self) -> bool:
        """Whether git's configuration sends it elsewhere than the URL says, as to a mirror."""
        names = run_git("config", "--list", "--name-only").splitlines()
        return any(re.fullmatch(rb"url\..*\.insteadof|http\.(.*\.)?proxy", each) for each in names)

    def _connection(self) -> "requests.Session":
        import requests

        sessions: dict[str, requests.Session] = vars(self._thread)
        if not sessions:
            sessions["own"] = requests.Session()
        return sessions["own"]


def read_refs(data: bytes) -> Refs | None:
    """None unless it is a whole listing, since a branch that is left out counts as deleted."""
    targets, symbolic, at = {}, {}, 0
    while data[at : at + 4] != _FLUSH:
        if not re.fullmatch(rb"[0-9a-f]{4}", size := data[at : at + 4]):
            return None
        line, at = data[at + 4 : at + int(size, 16)], at + int(size, 16)
        if not (ref := _REF.fullmatch(line.decode(errors="replace"))):
            return None
        sha, name, target, peeled = ref.groups()
        targets[name] = peeled or sha
        if target:
            symbolic[name] = target
    # A server of an older protocol may answer with nothing but the end.
    return (targets, symbolic) if targets else None


def _packets(*lines: str) -> bytes:
    return "".join(f"{len(line) + 5:04x}{line}\n" for line in lines).encode()
