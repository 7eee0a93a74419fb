"""The stand-in itself: who is asking, and whether git, REST or GraphQL answers."""

import copy
import hashlib
import io
import re
import secrets
import time
import zipfile
from base64 import b64decode
from dataclasses import dataclass
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.github import description, rest
from tests.support.github.bare import Bare
from tests.support.github.model import BOT, MAINTAINER, WORKFLOW_LOGIN, Repository
from tests.support.services.standin import Refusal, Response, StandIn

API, GRAPHQL, APP_ID = "/api/v3", "/api/graphql", "4711"
_GIT = re.compile(r"/([^/]+)/([^/]+?)(?:\.git)?(/info/refs|/git-upload-pack|/git-receive-pack)")


@dataclass(frozen=True)
class Actor:
    login: str = ""
    owner: str | None = None  # the one owner, or
    repo: Repository | None = None  # the one repository, that the token is good for
    workflows: bool = True

    @property
    def scopes(self):
        """Only a classic token has them."""
        is_classic = self.login and not (self.owner or self.repo or self.login.endswith("[bot]"))
        return {"X-OAuth-Scopes": "repo" + ", workflow" * self.workflows} if is_classic else {}

    def reaches(self, repo):
        return self.owner in (None, repo.owner) and self.repo in (None, repo)

    def role(self, repo):
        if not self.reaches(repo):
            return None
        return "write" if self.login.endswith("[bot]") else repo.rights.get(self.login)

    def may_push(self, repo):
        return self.role(repo) in ("admin", "maintain", "write")


class GitHubStandIn(StandIn):
    bare_repository = Bare

    def __init__(self, folder, port=0):
        self._operations = description.operations(frozenset(rest.HANDLERS))
        super().__init__(port)
        self.folder = folder
        self.repos = []
        self.tokens = {}
        self.anyone = Actor()  # who a request without a token is from
        self.token_seconds = 3600  # what the App's tokens are said to last
        self.listing_lag = 0  # how many listings miss a fresh workflow run
        self.gives_run_details = True
        written = ("actions", "contents", "issues", "pull_requests", "statuses", "workflows")
        self.app_permissions = dict.fromkeys(written, "write") | {"checks": "read"}
        self._installed = []
        self._commits = set()
        self.environment = {
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_API_URL": self.url + API,
            "LOCKSTEP_TOKEN": self.token(BOT),
        }

    # Setting the scene

    def create(self, name, files=None, *, owner="JuliaToy", writable=True, **options):
        """A repository, which lockstep's user may write to or must fork. `files={}` is empty."""
        repo = Repository(self, owner, name, **options)
        repo.rights |= {MAINTAINER: "admin"} | ({BOT: "write"} if writable else {})
        self.repos.append(repo)
        if files != {}:
            repo.commit(files or {"README.md": f"# {name}\n"})
        return repo

    def host(self, world, name, **options):
        """Moves a repository of the world here. The world's folder becomes a clone."""
        repo = self.create(name, {}, **options)
        repo.world = world
        repo.push()
        if name in world.manifest["repos"]:
            world.manifest["repos"][name]["url"] = repo.url
        return repo

    def __getitem__(self, name):
        """The repository of that name that is no fork."""
        (repo,) = (each for each in self.repos if each.name == name and not each.parent)
        return repo

    def find(self, owner, name):
        wanted = f"{self.url}/{owner}/{name}".lower()
        return next((each for each in self.repos if each.url.lower() == wanted), None)

    def token(self, login, **limits):
        """A new token, with the limits that `Actor` takes."""
        token = f"ghs_{secrets.token_hex(20)}"
        self.tokens[token] = Actor(login, **limits)
        return token

    def actions_token(self, repo):
        """The GITHUB_TOKEN of a workflow in `repo`."""
        return self.token(WORKFLOW_LOGIN, repo=repo, workflows=False)

    def install_app(self, *owners):
        """Gives the variables with which lockstep signs in as the App."""
        self._installed += owners
        formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        key = _app_key().private_bytes(*formats, serialization.NoEncryption())
        return {"LOCKSTEP_APP_ID": APP_ID, "LOCKSTEP_APP_KEY": key.decode()}

    def save(self):
        """For `restore`, which spares a test from building its scene for each interruption."""
        records = {r: {name: getattr(r, name) for name in r.RECORDS} for r in self.repos}
        return copy.deepcopy((records, self.runs)), {r: r.bare.refs() for r in self.repos}

    def restore(self, saved):
        """Also ends faults and clears the log. Repositories stay valid; their records do not."""
        self.settle()
        records, self.runs = copy.deepcopy(saved[0])
        self.repos = list(records)
        for repo, refs in saved[1].items():
            vars(repo).update(records[repo])
            now = repo.bare.refs()
            for name in now | refs:
                if now.get(name) != refs.get(name):
                    repo.bare.set_ref(f"refs/{name}", refs.get(name))
        self.faults.reset()
        self.log.clear()

    # Serving

    def classify(self, request):
        if _GIT.fullmatch(request.path):
            # Before a large push, git sends an empty one to learn whether it may.
            request.is_write = request.path.endswith("receive-pack") and request.data != b"0000"
            request.operation = "git/push" if request.is_write else "git/read"
        elif request.path == GRAPHQL:
            request.is_write = request.json["query"].startswith("mutation")
            request.operation = "graphql/mutation" if request.is_write else "graphql/query"
        elif route := self._route(request):
            request.operation = route[0].name
            request.is_write = request.method != "GET" and not request.operation.startswith("apps/")

    def _route(self, request):
        for operation in self._operations:
            match = request.path.startswith(API) and operation.pattern.fullmatch(
                request.path, len(API)
            )
            if match and operation.method == request.method:
                return operation, match.groupdict()
        return None

    def answer(self, request):
        if match := _GIT.fullmatch(request.path):
            return self._git(request, *match.groups())
        with self.lock:
            if request.path.startswith("/storage/"):
                return self._artifact(request)
            if request.path == GRAPHQL:
                from tests.support.github import graphql  # slow to import

                call = rest.Call(self, request, self._actor(request, required=True), {})
                return Response.of(200, graphql.answer(call))
            if not request.operation:
                assert not request.path.startswith(API), "the stand-in lacks this operation"
                raise Refusal(404, "Not Found")
            return self._rest(request, *self._route(request))

    def _rest(self, request, operation, path):
        assert request.headers.get("x-github-api-version", "2022-11-28") == "2022-11-28"
        operation.check_request(request.query, request.json)
        is_app = operation.name.startswith("apps/")
        call = rest.Call(
            self, request, None if is_app else self._actor(request, request.is_write), path
        )
        if request.is_write and not call.actor.reaches(call.repo):
            raise Refusal(403, "Resource not accessible by integration")
        handler, status = rest.HANDLERS[operation.name]
        value = handler(call)
        if isinstance(value, Response):
            return value
        headers = call.headers | {"Content-Type": "application/json; charset=utf-8"}
        data = operation.reply(status, value)
        if request.method == "GET":
            headers["ETag"] = f'W/"{hashlib.sha256(data).hexdigest()}"'
            if request.headers.get("if-none-match") == headers["ETag"]:
                return Response(304, headers={"ETag": headers["ETag"]})
        return Response(status, data, headers | (call.actor.scopes if call.actor else {}))

    def _git(self, request, owner, name, path):
        pushes = "git-receive-pack" in (path[1:], request.query.get("service"))
        repo = self.find(owner, name)
        actor = self._actor(request, required=pushes or not repo or repo.private)
        repo = self.visible(actor, owner, name)
        if not pushes:
            return repo.bare.serve(request, path)
        if not actor.may_push(repo):
            raise Refusal(403, f"Permission to {owner}/{name}.git denied to {actor.login}.")
        with self.lock:
            response = repo.bare.serve(
                request,
                path,
                may_change_workflows=actor.workflows,
                protected=repo.protected_branches,
            )
            if request.is_write:
                repo.follow()
        return response

    def _artifact(self, request):
        assert "authorization" not in request.headers, "a token was sent to the artifact store"
        number, name = request.path.split("/")[2:]
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, self.runs[int(number) - 1].files[name])
        return Response(200, data.getvalue())

    def limited(self, seconds, status, primary):
        if primary:
            reset = int(time.time()) + seconds - 1
            headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}
            return Response.of(status, {"message": "API rate limit exceeded"}, headers)
        message = "You have exceeded a secondary rate limit"
        return Response.of(status, {"message": message}, {"Retry-After": seconds})

    def _actor(self, request, required):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            token = b64decode(token).decode().partition(":")[2]
        if token in self.tokens or (not token and (self.anyone.login or not required)):
            return self.tokens.get(token, self.anyone)
        raise Refusal(401, "Bad credentials" if token else "Requires authentication")

    def visible(self, actor, owner, name):
        repo = self.find(owner, name)
        if not repo or (repo.private and not actor.role(repo)):
            raise Refusal(404, "Not Found")
        return repo

    def require_commit(self, repo, sha):
        if (repo, sha) not in self._commits and not repo.bare.has(sha):
            raise Refusal(422, f"No commit found for SHA: {sha}")
        self._commits.add((repo, sha))

    def installations(self, request):
        """The owners that installed the App, for a request that proves to be the App's."""
        proof = request.headers.get("authorization", "").removeprefix("Bearer ")
        try:
            jwt.decode(proof, _app_key().public_key(), ["RS256"], issuer=APP_ID)
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        return self._installed


@cache
def _app_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
