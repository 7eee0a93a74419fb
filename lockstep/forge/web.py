"""When a request to a web service may be sent again, and for how long lockstep waits."""

import json
import logging
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from lockstep.errors import Unavailable

REQUEST_SECONDS = 30
TRIES = 4
RATE_LIMIT_SECONDS = 120


class Refused(Unavailable):
    """The service answered, and did not do what was asked."""

    def __init__(self, status: int, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.status = status


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]  # by lower-case name
    text: str

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except ValueError:
            raise Unavailable("A reply was not JSON.", "Check the address of the API.") from None

    @property
    def has_next_page(self) -> bool:
        return 'rel="next"' in self.headers.get("link", "")

    @property
    def complaint(self) -> str:
        try:
            body = json.loads(self.text)
            details = [_detail(each) for each in body.get("errors", ())]
            return " ".join(": ".join([body["message"], *details]).split())
        except (ValueError, KeyError, TypeError, AttributeError):
            return "no reason given"


def _detail(error: Any) -> str:
    if isinstance(error, str):
        return error
    return str(error.get("message") or f"{error.get('field')} is {error.get('code')}")


@dataclass(frozen=True)
class Service:
    name: str
    url: str
    # How long a reply asks to be left alone, or None where it is no rate limit.
    rate_limit: Callable[[Reply], float | None]
    remedies: Mapping[int, str]

    def pause(self, seconds: float) -> float:
        """A pause out of courtesy, which a server on this machine does not need."""
        return 0 if urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1") else seconds

    def ask(self, what: str, send: Callable[[], Reply], *, token: str, repeatable: bool) -> Reply:
        """A request that is not repeatable goes again only when a rate limit turned it away."""
        patience: float = RATE_LIMIT_SECONDS
        for attempt in range(1, TRIES + 1):
            try:
                reply = send()
            except (OSError, ValueError, RuntimeError) as error:
                # Only the type: the text of these errors can quote a header.
                trouble = f"did not answer {what} ({type(error).__name__})"
            else:
                if (wait := self.rate_limit(reply)) is not None:
                    patience -= wait
                    self._sit_out(wait, what, willing=patience >= 0 and attempt < TRIES)
                    continue
                if reply.status < 300 or reply.status == 302:
                    return reply
                said = (reply.complaint.replace(token, "***") if token else reply.complaint)[:400]
                trouble = f"answered {what} with {reply.status}: {said.rstrip('.')}"
                if reply.status < 500:
                    remedy = self.remedies.get(reply.status, "")
                    raise Refused(reply.status, f"{self.name} {trouble}.", remedy)
            if not repeatable or attempt == TRIES:
                break
            time.sleep(self.pause(attempt))
        raise Unavailable(f"{self.name} {trouble}.", "Running again is safe.")

    def _sit_out(self, seconds: float, what: str, *, willing: bool) -> None:
        if not willing:
            raise Unavailable(
                f"{self.name}'s rate limit turned away {what}.",
                f"Run again in {seconds // 60 + 1:.0f} min.",
            )
        logging.getLogger(__name__).info("Waiting %.0f s for %s's rate limit", seconds, self.name)
        time.sleep(seconds)


def token_in(variables: Mapping[str, str], *names: str) -> str:
    """The first of these variables that is set, or ""."""
    for name in names:
        if token := variables.get(name, "").strip():
            if not re.fullmatch(r"[!-~]+", token):
                raise Unavailable(f"{name} holds more than a token.", "Set it to the token alone.")
            return token
    return ""
