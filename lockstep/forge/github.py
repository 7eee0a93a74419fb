"""GitHub, in lockstep's terms. A repository is named by its URL; every failure is `Unavailable`."""

import os
import re
import time
from base64 import b64encode
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlsplit

from lockstep.errors import Unavailable
from lockstep.forge.address import is_url, locate, same_repository, slug
from lockstep.forge.api import Api, moment
from lockstep.forge.pulls import Checks, Comment, Issue, MergeMethod, Pull, Status, StatusState
from lockstep.forge.web import REQUEST_SECONDS, Refused, Reply

FORK_SECONDS = 60

# GitHub shows a job of a called workflow as "caller / job".
_OUR_CHECK = re.compile(r"(.* / )?lockstep", re.IGNORECASE)
_UNDECIDED = {None, "pending", "action_required"}
_SILENT = {"skipped", "neutral"}


class GitHub:
    def __init__(self, api: Api) -> None:
        self.api = api
        self._logins: dict[str, str] = {}  # by token
        self._push_targets: dict[str, str] = {}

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
        if not self.hosts(url) or not (token := self.api.token(url)):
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

    def merge(self, pull: Pull, method: MergeMethod) -> str:
        """Merges only if the head is still `pull.head_sha`. Gives the commit on the base branch."""
        path = f"/pulls/{pull.number}/merge"
        merged = self.api.write("PUT", pull.repo, path, sha=pull.head_sha, merge_method=method)
        return str(merged["sha"])

    # Checks and statuses

    def checks(self, repo: str, sha: str) -> Checks:
        runs = self.api.pages(repo, f"/commits/{sha}/check-runs", "check_runs")
        reported = [(each["context"], each["state"]) for each in self._statuses(repo, sha)]
        reported += [(each["name"], each["conclusion"]) for each in runs]
        own = [
            (n, state) for n, state in reported if state not in _SILENT and not _OUR_CHECK.match(n)
        ]
        if failing := {name for name, state in own if state not in {"success", *_UNDECIDED}}:
            return Checks("failed", tuple(sorted(failing)))
        if any(state in _UNDECIDED for _, state in own):
            return Checks("pending")
        return Checks("passed" if own else "none")

    def awaits_approval(self, repo: str, sha: str) -> bool:
        """A workflow that a writer must first approve has no check run for `checks` to see."""
        waiting = self.api.get(repo, "/actions/runs", head_sha=sha, status="action_required")
        return bool(waiting["total_count"])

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

    def comment_on_commit(self, repo: str, sha: str, body: str) -> Comment:
        return as_comment(self.api.write("POST", repo, f"/commits/{sha}/comments", body=body))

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

    def login(self, repo: str) -> str:
        """The author of whatever lockstep writes in `repo`."""
        token = self.api.token(repo)
        if token not in self._logins:
            # REST tells this only to a user's token.
            viewer = self.api.graphql(repo, "query { viewer { login } }")["viewer"]
            self._logins[token] = viewer["login"]
        return self._logins[token]

    def can_write(self, repo: str, login: str) -> bool:
        found = self._if_there(repo, f"/collaborators/{quote(login, safe='')}/permission")
        return bool(found) and found["permission"] in ("admin", "write")

    def can_push(self, repo: str) -> bool:
        """Asks as git does: the API's `permissions` are those of a user, not of the token."""
        import requests

        def send() -> Reply:
            url = f"{repo}.git/info/refs?service=git-receive-pack"
            login = ("x-access-token", token)
            with requests.get(url, auth=login, stream=True, timeout=REQUEST_SECONDS) as response:
                return Reply(response.status_code, response.headers, "")

        if not (token := self.api.token(repo)):
            return False
        try:
            self.api.service.ask(f"git at {repo}", send, token=token, repeatable=True)
        except Refused as error:
            if error.status in (403, 404):
                return False
            raise
        return True

    def push_target(self, repo: str) -> str:
        """Where lockstep's branches go: `repo` itself, or a fork, which is made if need be."""
        if repo not in self._push_targets:
            target = repo if self.can_push(repo) else self.fork_of(repo) or self._fork(repo)
            self._push_targets[repo] = target
        return self._push_targets[repo]

    def fork_of(self, repo: str) -> str | None:
        """The fork of the same name that the token's user has. Makes none."""
        if not self.api.token(repo) or (login := self.login(repo)).endswith("[bot]"):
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
