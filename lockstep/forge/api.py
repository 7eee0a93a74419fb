"""Requests to GitHub through PyGithub, each with a token that may make it.

Only PyGithub's requester is used: its objects complete themselves with further requests, and its
default retry sends a POST again after a 5xx.
"""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from itertools import count
from typing import TYPE_CHECKING, Any, TypeVar

from lockstep import __version__
from lockstep.errors import Unavailable
from lockstep.forge.address import slug
from lockstep.forge.web import REQUEST_SECONDS, Refused, Reply, Service, token_in

if TYPE_CHECKING:
    from github.Requester import Requester

API_VERSION = "2022-11-28"  # later ones drop merge_commit_sha
PAGE = 100
# git cannot renew the copy that it is given, so a token must outlast the longest push.
TOKEN_MARGIN_SECONDS = 20 * 60
_REPLIES_KEPT = 1024
_NOT_ALLOWED = ("FORBIDDEN", "NOT_FOUND", "INSUFFICIENT_SCOPES")  # GraphQL's words for a 403

T = TypeVar("T")

_REMEDIES = {
    307: "The repository has moved: update its URL in the manifest.",
    401: "Set LOCKSTEP_TOKEN to a token that is still valid.",
    403: "Check the token's rights with `lockstep doctor`.",
    404: "Check that it exists, and that the token may see it.",
}


class Api:
    def __init__(self, server: str, url: str, variables: Mapping[str, str]) -> None:
        self.server = server
        self.service = Service("GitHub", url, _rate_limit, _REMEDIES)
        self._variables = variables
        self._installed: dict[str, tuple[str, float]] = {}  # by owner: a token, and its end
        self._uninstalled: set[str] = set()  # repositories
        self._thread = threading.local()  # a requester cannot be shared
        self._replies: dict[str, Reply] = {}  # the latest to each read, oldest first
        self.app_permissions: dict[str, Mapping[str, str]] = {}  # by token

    def hosts(self, url: str) -> bool:
        pattern = rf"{re.escape(self.server)}/[\w.-]+/[\w.-]+/?"
        return bool(re.fullmatch(pattern, url, re.IGNORECASE))

    def token(self, repo: str) -> str:
        """The first of `tokens`, or ""."""
        return next(self.tokens(repo), "")

    def tokens(self, repo: str) -> Iterator[str]:
        """The owner's own, then the App's there, then the general ones."""
        if not self.hosts(repo):
            raise Unavailable(
                f"{repo} is not a repository on {self.server}.",
                "For another server, set GITHUB_SERVER_URL and GITHUB_API_URL.",
            )
        owner = re.sub(r"\W", "_", slug(repo).partition("/")[0].upper())
        seen = {""}
        for name in (f"LOCKSTEP_TOKEN_{owner}", "", "LOCKSTEP_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"):
            token = token_in(self._variables, name) if name else self._app_token(owner, repo)
            if token not in seen:
                seen.add(token)
                yield token

    def get(self, repo: str, path: str = "", **query: object) -> Any:
        return self.request("GET", repo, path, query=query).json

    def pages(self, repo: str, path: str, key: str = "", **query: object) -> Iterator[Any]:
        """The items of a list, which the reply holds under `key` or is itself."""
        for page in count(1):
            reply = self.request("GET", repo, path, query=query | {"per_page": PAGE, "page": page})
            items = reply.json[key] if key else reply.json
            yield from items
            # A full page that has not changed may have gained a successor.
            if not reply.has_next_page and len(items) < PAGE:
                return

    def write(self, verb: str, repo: str, path: str, /, **body: object) -> Any:
        return self.request(verb, repo, path, body=body).json

    def request(
        self,
        verb: str,
        repo: str,
        path: str,
        *,
        query: Any = None,
        body: Any = None,
        token: str | None = None,
    ) -> Reply:
        def attempt(token: str) -> Reply:
            if verb != "GET" and not token:
                raise Unavailable(f"Writing to {repo} needs a token.", "Set LOCKSTEP_TOKEN.")
            whole = f"/repos/{slug(repo)}{path}"
            return self._send(token, verb, whole, query=query, body=body, repeatable=verb == "GET")

        return attempt(token) if token else self._with_any_token(repo, attempt)

    def graphql(self, repo: str, query: str, token: str | None = None, **variables: object) -> Any:
        def attempt(token: str) -> Any:
            url, body = self._requester(token).graphql_url, {"query": query, "variables": variables}
            reply = self._send(token, "POST", url, body=body, repeatable=query.startswith("query"))
            if errors := reply.json.get("errors"):
                status = 403 if errors[0].get("type") in _NOT_ALLOWED else 422
                problem = f"GitHub refused a request on {repo}: {errors[0]['message']}"
                raise Refused(status, problem, _REMEDIES.get(status, ""))
            return reply.json["data"]

        return attempt(token) if token else self._with_any_token(repo, attempt)

    def _with_any_token(self, repo: str, attempt: Callable[[str], T]) -> T:
        """A request that one token may not make has had no effect, so the next token tries it."""
        tokens = self.tokens(repo)
        try:
            return attempt(next(tokens, ""))
        except Refused as refusal:
            for token in tokens if refusal.status in (403, 404) else ():
                try:
                    return attempt(token)
                except Refused as error:
                    if error.status not in (401, 403, 404):
                        raise
            raise

    def _send(
        self,
        token: str,
        verb: str,
        path: str,
        *,
        query: Any = None,
        body: Any = None,
        repeatable: bool = True,
    ) -> Reply:
        # GitHub does not count a read against the rate limit when it can answer "not modified".
        key = repr((token, path, query))
        known = self._replies.pop(key, None) if verb == "GET" else None
        headers = {"If-None-Match": known.headers["etag"]} if known else {}

        def send() -> Reply:
            reply = Reply(*self._requester(token).requestJson(verb, path, query, headers, body))
            return known if known and reply.status == 304 else reply

        reply = self.service.ask(f"{verb} {path}", send, token=token, repeatable=repeatable)
        if verb == "GET" and reply.status == 200 and "etag" in reply.headers:
            self._replies[key] = reply
            if len(self._replies) > _REPLIES_KEPT:
                self._replies.pop(next(iter(self._replies)), None)
        return reply

    def _requester(self, token: str) -> "Requester":
        from github import Auth, Github

        requesters: dict[str, Requester] = vars(self._thread)
        if token not in requesters:
            # A JSON Web Token must come as `Bearer`, which serves every other kind too.
            requesters[token] = Github(
                auth=Auth.AppAuthToken(token) if token else None,
                base_url=self.service.url,
                timeout=REQUEST_SECONDS,
                user_agent=f"lockstep/{__version__}",
                retry=None,
                seconds_between_requests=self.service.pause(0.1),
                seconds_between_writes=self.service.pause(1),
                api_version=API_VERSION,
            ).requester
        return requesters[token]

    def _variable(self, name: str) -> str:
        return self._variables.get(name, "").strip()

    def _app_token(self, owner: str, repo: str) -> str:
        if not (self._variable("LOCKSTEP_APP_ID") or self._variable("LOCKSTEP_APP_KEY")):
            return ""
        token, ends = self._installed.get(owner, ("", 0))
        if ends > time.time() + TOKEN_MARGIN_SECONDS:
            return token
        if repo in self._uninstalled:
            return ""
        proof = self._app_proof()
        try:
            installation = self._send(proof, "GET", f"/repos/{slug(repo)}/installation").json
        except Refused as error:
            if error.status == 404:  # the App may be on the owner's other repositories
                self._uninstalled.add(repo)
                return ""
            raise Unavailable(
                error.problem, "Check LOCKSTEP_APP_ID and LOCKSTEP_APP_KEY."
            ) from None
        path = f"/app/installations/{installation['id']}/access_tokens"
        grant = self._send(proof, "POST", path, body={}).json
        self._installed[owner] = grant["token"], moment(grant["expires_at"])
        self.app_permissions[grant["token"]] = grant.get("permissions", {})
        return str(grant["token"])

    def _app_proof(self) -> str:
        from github import Auth
        from jwt import PyJWTError

        app, key = self._variable("LOCKSTEP_APP_ID"), self._variable("LOCKSTEP_APP_KEY")
        unusable = Unavailable(
            "lockstep cannot sign in as the GitHub App.",
            "Set LOCKSTEP_APP_ID to its ID, and LOCKSTEP_APP_KEY to the text of its private key.",
        )
        if not (app and key):
            raise unusable
        try:
            return Auth.AppAuth(app, key).create_jwt()
        except (PyJWTError, ValueError, TypeError, AttributeError):
            raise unusable from None


def moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _rate_limit(reply: Reply) -> float | None:
    if reply.status not in (403, 429):
        return None
    if reply.headers.get("retry-after", "").isdigit():
        return int(reply.headers["retry-after"])
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
        return max(int(reset) + 1 - time.time(), 0)
    return 60 if reply.status == 429 or "rate limit" in reply.complaint.lower() else None
