"""Downloads of a bounded size and duration. A URL may be a secret, so errors show only `name`."""

import hashlib
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lockstep import limits
from lockstep.errors import Unavailable

if TYPE_CHECKING:
    from requests import Response

_SILENT_SECONDS = 30


def download(
    url: str,
    limit: int,
    *,
    name: str = "A download",
    remedy: str = "Run again.",
    headers: Mapping[str, str] | None = None,
) -> bytes | None:
    """None past `limit`."""
    data = bytearray()
    with _request("GET", url, name, remedy, headers) as reply:
        for chunk in _chunks(reply, name, remedy):
            data += chunk
            if len(data) > limit:
                return None
    return bytes(data)


def save(url: str, path: Path, limit: int, *, name: str, remedy: str) -> str:
    """For what is too large to hold in memory. Gives its SHA-256."""
    digest = hashlib.sha256()
    with _request("GET", url, name, remedy) as reply, path.open("wb") as file:
        for chunk in _chunks(reply, name, remedy):
            digest.update(chunk)
            file.write(chunk)
            if file.tell() > limit:
                problem = f"{name} is larger than the limit of {limit // limits.MIB:,} MiB."
                raise Unavailable(problem, remedy)
    return digest.hexdigest()


def etag(url: str, *, name: str, remedy: str) -> str | None:
    """What changes whenever the file does. None where there is no such file."""
    with _request("HEAD", url, name, remedy) as reply:
        if reply.status_code == 404:
            return None
        _check(reply, name, remedy)
        if not (tag := reply.headers.get("etag") or reply.headers.get("last-modified")):
            raise Unavailable(f"{name} failed: the answer has no ETag.", remedy)
        return tag


def public(url: str) -> str:
    """Without its login."""
    return re.sub(r"://[^/]*@", "://", url)


@contextmanager
def _request(
    verb: str, url: str, name: str, remedy: str, headers: Mapping[str, str] | None = None
) -> Iterator["Response"]:
    import requests

    try:
        with requests.request(
            verb, url, headers=headers, stream=True, timeout=_SILENT_SECONDS
        ) as reply:
            yield reply
    except requests.RequestException as error:
        raise Unavailable(f"{name} failed ({type(error).__name__}).", remedy) from None


def _check(reply: "Response", name: str, remedy: str) -> None:
    if not reply.ok:
        raise Unavailable(f"{name} failed: it answered {reply.status_code}.", remedy)


def _chunks(reply: "Response", name: str, remedy: str) -> Iterator[bytes]:
    _check(reply, name, remedy)
    deadline = time.monotonic() + limits.NETWORK_SECONDS
    for chunk in reply.iter_content(2**16):
        yield chunk
        if time.monotonic() > deadline:
            problem = f"{name} took longer than the limit of {limits.NETWORK_SECONDS} s."
            raise Unavailable(problem, remedy)
