"""Requests to GitHub through PyGithub, each with the token that its repository's owner calls for.

Only PyGithub's requester is used: its objects complete themselves with further requests, and its
default retry sends a POST again after a 5xx.
"""

import re
import threading
import time
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import count
from typing import TYPE_CHECKING, Any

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
        self._thread = threading.local()  # a requester cannot be shared

    def hosts(self, url: str) -> bool:
        pattern = rf"{re.escape(self.server)}/[\w.-]+/[\w.-]+/?"
        return bool(re.fullmatch(pattern, url, re.IGNORECASE))

    def token(self, repo: str) -> str:
        """The owner's own token, else the App's there, else the general one, else ""."""
        if not self.hosts(repo):
            raise Unavailable(
                f"{repo} is not a repository on {self.server}.",
                "For another server, set GITHUB_SERVER_URL and GITHUB_API_URL.",
            )
        owner = re.sub(r"\W", "_", slug(repo).partition("/")[0].upper())
        return (
            token_in(self._variables, f"LOCKSTEP_TOKEN_{owner}")
            or self._installation_token(owner, repo)
            or token_in(self._variables, "LOCKSTEP_TOKEN", "GITHUB_TOKEN", "GH_TOKEN")
        )

    def get(self, repo: str, path: str = "", **query: object) -> Any:
        return self.request("GET", repo, path, query=query).json

    def pages(self, repo: str, path: str, key: str = "", **query: object) -> Iterator[Any]:
        """The items of a list, which the reply holds under `key` or is itself."""
        for page in count(1):
            reply = self.request("GET", repo, path, query=query | {"per_page": PAGE, "page": page})
            yield from reply.json[key] if key else reply.json
            if not reply.has_next_page:
                return

    def write(self, verb: str, repo: str, path: str, /, **body: object) -> Any:
        return self.request(verb, repo, path, body=body).json

    def request(
        self, verb: str, repo: str, path: str, *, query: Any = None, body: Any = None
    ) -> Reply:
        token = self.token(repo)
        if verb != "GET" and not token:
            raise Unavailable(f"Writing to {repo} needs a token.", "Set LOCKSTEP_TOKEN.")
        path = f"/repos/{slug(repo)}{path}"
        return self._send(token, verb, path, query=query, body=body, repeatable=verb == "GET")

    def graphql(self, repo: str, query: str, **variables: object) -> Any:
        token = self.token(repo)
        url = self._requester(token).graphql_url
        body = {"query": query, "variables": variables}
        reply = self._send(token, "POST", url, body=body, repeatable=query.startswith("query")).json
        if errors := reply.get("errors"):
            raise Unavailable(f"GitHub refused a request on {repo}: {errors[0]['message']}")
        return reply["data"]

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
        def send() -> Reply:
            return Reply(*self._requester(token).requestJson(verb, path, query, input=body))

        return self.service.ask(f"{verb} {path}", send, token=token, repeatable=repeatable)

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

    def _installation_token(self, owner: str, repo: str) -> str:
        if not (self._variable("LOCKSTEP_APP_ID") or self._variable("LOCKSTEP_APP_KEY")):
            return ""
        token, ends = self._installed.get(owner, ("", 0))
        if ends > time.time() + TOKEN_MARGIN_SECONDS:
            return token
        proof = self._app_proof()
        try:
            installation = self._send(proof, "GET", f"/repos/{slug(repo)}/installation").json
        except Refused as error:
            if error.status == 404:  # not kept: the App may be on the owner's other repositories
                return ""
            raise Unavailable(
                error.problem, "Check LOCKSTEP_APP_ID and LOCKSTEP_APP_KEY."
            ) from None
        path = f"/app/installations/{installation['id']}/access_tokens"
        grant = self._send(proof, "POST", path, body={}).json
        self._installed[owner] = grant["token"], moment(grant["expires_at"])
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
