"""Downloads of a bounded size and duration."""

import time
from collections.abc import Mapping

from lockstep import limits
from lockstep.errors import Unavailable

_SILENT_SECONDS = 30


def download(
    url: str,
    limit: int,
    *,
    name: str = "A download",
    remedy: str = "Run again.",
    headers: Mapping[str, str] | None = None,
) -> bytes | None:
    """None past `limit`. A URL may be a secret, so errors show only `name`."""
    import requests

    data, deadline = bytearray(), time.monotonic() + limits.NETWORK_SECONDS
    try:
        with requests.get(url, headers=headers, stream=True, timeout=_SILENT_SECONDS) as reply:
            if not reply.ok:
                raise Unavailable(f"{name} failed: it answered {reply.status_code}.", remedy)
            for chunk in reply.iter_content(2**16):
                data += chunk
                if len(data) > limit:
                    return None
                if time.monotonic() > deadline:
                    problem = f"{name} took longer than the limit of {limits.NETWORK_SECONDS} s."
                    raise Unavailable(problem, remedy)
    except requests.RequestException as error:
        raise Unavailable(f"{name} failed ({type(error).__name__}).", remedy) from None
    return bytes(data)
