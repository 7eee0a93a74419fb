"""GitHub, in lockstep's terms. A repository is named by its URL; every failure is `Unavailable`."""

import os
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlsplit

from lockstep.errors import Unavailable
from lockstep.forge.address import is_url, locate, same_repository, slug
from lockstep.forge.api import Api, moment
from lockstep.forge.checks import CheckRun, WorkflowRun
from lockstep.forge.pulls import Comment, Issue, MergeMethod, Pull, Status, StatusState
from lockstep.forge.ref_listing import RefListing
from lockstep.forge.web import REQUEST_SECONDS, Refused, Reply

FORK_SECONDS = 60
WORKFLOW_LOGIN = "github-actions[bot]"  # that of a workflow's own GITHUB_TOKEN


class GitHub:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.refs = RefListing(self._git_token)
        self._logins: dict[str, str] = {}  # by token
        self._push_targets: dict[str, str] = {}
        self._pushers: set[tuple[str, str]] = set()  # repositories, each with a token that may

    @classmethod
    def from_environment(cls) -> Self:
        server = os.environ.get("GITHUB_SERVER_URL", "").strip().rstrip("/")
        url = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/")
        # Each follows from the other, so that one server's token never goes to another.
        if not url:
            public = server in ("", "https://github.com")
            url = "https://api.github.com" if public else f"{server}/api/v3"
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise Unavailable("GITHUB_API_URL and GITHUB_SERVER_URL must begin with https://.")
        server = server or f"{parts.scheme}://{parts.netloc.removeprefix('api.')}"
        return cls(Api(server, url, dict(os.environ)))

    def hosts(self, url: str) -> bool:
        return self.api.hosts(url)

    def url_of(self, named: str) -> str:
        """From `OWNER/NAME`, or any spelling of a URL."""
        return locate(named if is_url(named) else f"{self.api.server}/{named}", Path())

    def git_environment(self, url: str) -> dict[str, str]:
        """Variables that make git send the token as a header, to this server alone."""
        return self._git_environment(self._git_token(url))

    def push_environment(self, url: str) -> dict[str, str]:
        """The same, with a token that may push where there is a choice."""
        tokens = list(self.api.tokens(url)) if self.hosts(url) else []
        pusher = next(self.pushers(url), "") if len(tokens) > 1 else ""
        return self._git_environment(pusher) or self.git_environment(url)

    def _git_token(self, url: str) -> str:
        return self.api.token(url) if self.hosts(url) else ""

    def _git_environment(self, token: str) -> dict[str, str]:
        if not token:
            return {}
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + 2)}
        # The empty value drops a header from the user's configuration: GitHub refuses two.
        for index, value in enumerate(["", f"Authorization: {_basic(token)}"], first):
            variables[f"GIT_CONFIG_KEY_{index}"] = f"http.{self.api.server}/.extraHeader"
            variables[f"GIT_CONFIG_VALUE_{index}"] = value
        return variables

    # Pull requests

    def pulls(self, repo: str) -> list[Pull]:
        """Those that are open, newest first."""
        return [_pull(repo, each) for each in self.api.pages(repo, "/pulls", state="open")]

    def pulls_from(self, repo: str, head_repo: str, branch: str) -> list[Pull]:
        """In any state, newest first."""
        listed = self.api.pages(repo, "/pulls", state="all", head=_head(head_repo, branch))
        return [_pull(repo, each) for each in listed if each["head"]["ref"] == branch]

    def pull(self, repo: str, number: int) -> Pull:
        return _pull(repo, self.api.get(repo, f"/pulls/{number}"))

    def open_pull(
        self, repo: str, head_repo: str, branch: str, base: str, title: str, body: str, draft: bool
    ) -> Pull:
        """The new pull request, or the one that is already open from that branch."""
        head = _head(head_repo, branch)
        try:
            made = self.api.write(
                "POST", repo, "/pulls", head=head, base=base, title=title, body=body, draft=draft
            )
        except Refused as error:
            if "A pull request already exists" in error.problem:
                for pull in self.pulls_from(repo, head_repo, branch):
                    if pull.state == "open" and pull.base_branch == base:
                        return pull
            raise
        return _pull(repo, made)

    def edit_pull(self, pull: Pull, title: str, body: str) -> Pull:
        return self._update(pull, title=title, body=body)

    def close_pull(self, pull: Pull) -> Pull:
        return self._update(pull, state="closed")

    def _update(self, pull: Pull, **changes: str) -> Pull:
        path = f"/pulls/{pull.number}"
        return _pull(pull.repo, self.api.write("PATCH", pull.repo, path, **changes))

    def set_draft(self, pull: Pull, draft: bool) -> None:
        toggle = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
        call = f"{toggle}(input: {{pullRequestId: $id}}) {{ pullRequest {{ isDraft }} }}"
        self.api.graphql(pull.repo, f"mutation($id: ID!) {{ {call} }}", id=pull.node_id)
        # GitHub's times are whole seconds, and a push that follows must be seen to come later.
        time.sleep(self.api.service.pause(1))

    def merge(self, pull: Pull, method: MergeMethod) -> str:
        """Merges only if the head is still `pull.head_sha`. Gives the commit on the base branch."""
        path = f"/pulls/{pull.number}/merge"
        merged = self.api.write("PUT", pull.repo, path, sha=pull.head_sha, merge_method=method)
        return str(merged["sha"])

    # Checks and statuses

    def check_runs(self, repo: str, sha: str) -> list[CheckRun]:
        """With the commit's statuses. A name may have several runs."""
        found = [
            CheckRun(each["id"], each["context"], each["state"], moment(each["created_at"]))
            for each in self._statuses(repo, sha)
        ]
        for each in self.api.pages(repo, f"/commits/{sha}/check-runs", "check_runs"):
            started = moment(each["started_at"]) if each["started_at"] else None
            app, suite = (each[key] and each[key]["id"] for key in ("app", "check_suite"))
            found.append(
                CheckRun(each["id"], each["name"], each["conclusion"], started, app, suite)
            )
        return found

    def workflow_runs(self, repo: str, sha: str) -> list[WorkflowRun]:
        return [
            WorkflowRun(
                each["check_suite_id"],
                each["workflow_id"],
                each["name"] or each["path"],
                each["event"],
                each["conclusion"],
            )
            for each in self.api.pages(repo, "/actions/runs", "workflow_runs", head_sha=sha)
        ]

    def status(self, repo: str, sha: str, context: str) -> Status | None:
        for each in self._statuses(repo, sha):
            if each["context"].casefold() == context.casefold():
                return Status(each["state"], each["description"] or "", each["target_url"] or "")
        return None

    def _statuses(self, repo: str, sha: str) -> list[Any]:
        # The latest of each context. The combined state is no use: with none, it is "pending".
        return list(self.api.pages(repo, f"/commits/{sha}/status", "statuses"))

    def set_status(
        self, repo: str, sha: str, context: str, state: StatusState, description: str, url: str = ""
    ) -> None:
        fields = {"description": Status(state, description).description, "target_url": url or None}
        self.api.write("POST", repo, f"/statuses/{sha}", context=context, state=state, **fields)

    # Comments, oldest first, and issues

    def comments(self, repo: str, number: int) -> list[Comment]:
        return [as_comment(each) for each in self.api.pages(repo, f"/issues/{number}/comments")]

    def comment(self, repo: str, number: int, body: str) -> Comment:
        return as_comment(self.api.write("POST", repo, f"/issues/{number}/comments", body=body))

    def edit_comment(self, repo: str, id: int, body: str) -> Comment:
        return as_comment(self.api.write("PATCH", repo, f"/issues/comments/{id}", body=body))

    def commit_comments(self, repo: str, sha: str) -> list[Comment]:
        return [as_comment(each) for each in self.api.pages(repo, f"/commits/{sha}/comments")]

    def comment_on_commit(self, repo: str, sha: str, body: str, token: str = "") -> Comment:
        path = f"/commits/{sha}/comments"
        return as_comment(
            self.api.request("POST", repo, path, body={"body": body}, token=token).json
        )

    def issue(self, repo: str, number: int) -> Issue:
        return _issue(repo, self.api.get(repo, f"/issues/{number}"))

    def issues(self, repo: str) -> list[Issue]:
        """Those that are open, newest first."""
        listed = self.api.pages(repo, "/issues", state="open")
        return [_issue(repo, each) for each in listed if "pull_request" not in each]

    def open_issue(self, repo: str, title: str, body: str) -> Issue:
        return _issue(repo, self.api.write("POST", repo, "/issues", title=title, body=body))

    def edit_issue(self, issue: Issue, body: str, open: bool) -> Issue:
        path, state = f"/issues/{issue.number}", "open" if open else "closed"
        return _issue(issue.repo, self.api.write("PATCH", issue.repo, path, body=body, state=state))

    # Rights

    def logins(self, repo: str) -> Iterator[tuple[str, str]]:
        """Each token with its login: the authors of whatever lockstep writes in `repo`."""
        for index, token in enumerate(self.api.tokens(repo)):
            # A spare token that has expired is no reason to stop.
            with suppress(*[Refused] * bool(index)):
                if token not in self._logins:
                    # REST tells this only to a user's token.
                    found = self.api.graphql(repo, "query { viewer { login } }", token)
                    self._logins[token] = found["viewer"]["login"]
                yield token, self._logins[token]

    def is_own(self, repo: str, login: str) -> bool:
        return any(login == own for _, own in self.logins(repo))

    def user(self, repo: str) -> str | None:
        """The login of the first token that is a person's or a machine user's."""
        return next((login for _, login in self.logins(repo) if not _is_bot(login)), None)

    def scopes(self, repo: str, token: str) -> set[str] | None:
        """Those of a classic token; None for any other kind."""
        listed = self.api.request("GET", repo, "", token=token).headers.get("x-oauth-scopes")
        return None if listed is None else set(listed.replace(",", " ").split())

    def can_write(self, repo: str, login: str) -> bool | None:
        """None where no token may ask, which takes one that can push."""
        try:
            found = self._if_there(repo, f"/collaborators/{quote(login, safe='')}/permission")
        except Refused as error:
            if error.status in (401, 403):
                return None
            raise
        return bool(found) and found["permission"] in ("admin", "write")

    def registrant(self, repo: str) -> str:
        """A token whose comment Registrator obeys, or "". It does not obey an App."""
        logins, pushers = dict(self.logins(repo)), list(self.pushers(repo))
        users = [token for token, login in logins.items() if not _is_bot(login)]
        workflows = [token for token in pushers if logins.get(token) == WORKFLOW_LOGIN]
        # A user who cannot push may still be a public member of the organization.
        return next(iter([e for e in users if e in pushers] or workflows or users), "")

    def can_push(self, repo: str) -> bool:
        return any(self.pushers(repo))

    def pushers(self, repo: str) -> Iterator[str]:
        """The tokens that may push."""
        for index, token in enumerate(self.api.tokens(repo)):
            try:
                if (repo, token) not in self._pushers:
                    self._offer_push(repo, token)
            except Refused as error:
                if not (error.status in (403, 404) or (index and error.status == 401)):
                    raise
            else:
                self._pushers.add((repo, token))
                yield token

    def _offer_push(self, repo: str, token: str) -> None:
        """Asks as git does: the API's `permissions` are those of a user, not of the token."""
        import requests

        def send() -> Reply:
            url = f"{repo}.git/info/refs?service=git-receive-pack"
            login = ("x-access-token", token)
            with requests.get(url, auth=login, stream=True, timeout=REQUEST_SECONDS) as response:
                return Reply(response.status_code, response.headers, "")

        self.api.service.ask(f"git at {repo}", send, token=token, repeatable=True)

    def push_target(self, repo: str) -> str:
        """Where lockstep's branches go: `repo` itself, or a fork, which is made if need be."""
        if repo not in self._push_targets:
            target = repo if not self.needs_fork(repo) else self.fork_of(repo) or self._fork(repo)
            self._push_targets[repo] = target
        return self._push_targets[repo]

    def needs_fork(self, repo: str) -> bool:
        pusher = next(self.pushers(repo), None)
        if pusher in (None, self.api.token(repo)):
            return not pusher
        # A push with a workflow's own token starts no CI, so a user's fork is the better place.
        return dict(self.logins(repo)).get(pusher) == WORKFLOW_LOGIN and bool(self.user(repo))

    def fork_of(self, repo: str) -> str | None:
        """The fork of the same name that the token's user has. Makes none."""
        if not (login := self.user(repo)):
            return None
        fork = self._if_there(f"{self.api.server}/{login}/{repo.rpartition('/')[2]}")
        if fork and "parent" in fork and same_repository(fork["parent"]["html_url"], repo):
            return str(fork["html_url"])
        return None

    def _fork(self, repo: str) -> str:
        try:
            fork = str(self.api.write("POST", repo, "/forks")["html_url"])
        except Refused as error:
            raise Unavailable(
                f"The token can neither push to {repo} nor fork it. {error.problem}",
                "Install the App there, or set LOCKSTEP_TOKEN to a user's classic token.",
            ) from error
        for _ in range(FORK_SECONDS // 5):
            if self.can_push(fork):
                return fork
            time.sleep(self.api.service.pause(5))
        raise Unavailable(f"GitHub is still making the fork {fork}.", "Run again in 5 min.")

    def runner_labels(self, repo: str) -> list[frozenset[str]]:
        """The labels of each self-hosted runner. Only an administrator's token may ask."""
        runners = self.api.pages(repo, "/actions/runners", "runners")
        return [frozenset(label["name"] for label in each["labels"]) for each in runners]

    def _if_there(self, repo: str, path: str = "") -> Any:
        try:
            return self.api.get(repo, path)
        except Refused as error:
            if error.status == 404:
                return None
            raise


def _is_bot(login: str) -> bool:
    return login.endswith("[bot]")


def _basic(token: str) -> str:
    return f"Basic {b64encode(f'x-access-token:{token}'.encode()).decode()}"


def _head(repo: str, branch: str) -> str:
    # Without the owner, GitHub ignores the filter and lists every pull request.
    return f"{slug(repo).partition('/')[0]}:{branch}"


def _author(data: Any) -> str:
    return str(data["user"]["login"]) if data["user"] else "ghost"


def _pull(repo: str, data: Any) -> Pull:
    head, merged = data["head"], data["merged_at"] is not None
    source = head["repo"]["html_url"] if head["repo"] else ""
    return Pull(
        repo=repo,
        number=data["number"],
        url=data["html_url"],
        title=data["title"],
        body=data["body"] or "",
        author=_author(data),
        state="merged" if merged else data["state"],
        draft=data.get("draft", False),
        head_sha=head["sha"],
        head_branch=head["ref"],
        head_repo=repo if source == data["base"]["repo"]["html_url"] else source,
        base_branch=data["base"]["ref"],
        # Until then, it is a throwaway test merge.
        merge_sha=data["merge_commit_sha"] if merged else None,
        node_id=data["node_id"],
    )


def as_comment(data: Any) -> Comment:
    created, edited = moment(data["created_at"]), data["updated_at"] != data["created_at"]
    body = data.get("body") or ""
    return Comment(data["id"], _author(data), body, created, edited, data["html_url"])


def _issue(repo: str, data: Any) -> Issue:
    body, is_open = data.get("body") or "", data["state"] == "open"
    return Issue(
        repo, data["number"], data["html_url"], data["title"], body, _author(data), is_open
    )
