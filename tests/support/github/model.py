"""What the stand-in remembers. A test acts as a person by calling these methods, unlogged."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from lockstep.host import paths
from tests.support.services.standin import Refusal, Run
from tests.support.world import git

MAINTAINER, BOT = "maintainer", "lockstep-user"
WORKFLOW_LOGIN, ACTIONS_APP = "github-actions[bot]", 15368
_ids = count(1000)


def _identity(login):
    return login, f"{login}@example.invalid"


def moment(seconds):
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def within(limit, name, text):
    if len(text or "") > limit:
        raise Refusal(
            422, "Validation Failed", f"{name} is too long (maximum is {limit} characters)"
        )
    return text


@dataclass(kw_only=True, eq=False)
class Record:
    id: int = field(default_factory=lambda: next(_ids))
    created: int = field(default_factory=lambda: int(time.time()))


@dataclass(frozen=True)
class Rules:
    """What guards a default branch: branch protection or, with `ruleset`, a ruleset."""

    checks: tuple = ()  # each a name, or a name and the one app that may report it
    reviews: bool = False
    queue: bool = False
    ruleset: bool = False

    @property
    def required(self):
        return [(each, None) if isinstance(each, str) else each for each in self.checks]


@dataclass(eq=False)
class CheckRun(Record):
    """Each is in a check suite of its own, which has its id, as a rerun workflow's would be."""

    name: str | None  # None for a workflow run that has no job yet
    conclusion: str | None
    app: int
    workflow: str
    event: str


@dataclass(eq=False)
class Comment(Record):
    author: str
    body: str
    place: str  # the URL of the page that shows it
    edits: int = 0

    def __post_init__(self):
        within(65_536, "Body", self.body)

    def edit(self, body):
        self.body = within(65_536, "Body", body)
        self.edits += 1


@dataclass(eq=False)
class Issue(Record):
    repo: "Repository"
    number: int
    author: str
    title: str
    body: str | None
    state: str = "open"
    comments: list = field(default_factory=list)

    def __post_init__(self):
        self.edit(self.title, self.body)

    @property
    def url(self):
        return f"{self.repo.url}/issues/{self.number}"

    def edit(self, title, body):
        self.title, self.body = within(256, "Title", title), within(65_536, "Body", body) or None

    def comment(self, body, by=MAINTAINER):
        self.comments.append(Comment(by, body, self.url))
        return self.comments[-1]

    def close(self):
        if self.state == "open":
            self.state = "closed"

    def reopen(self):
        if self.state == "merged":
            raise Refusal(422, "Validation Failed", "state cannot be changed once merged")
        self.state = "open"
        self.repo.follow()


@dataclass(kw_only=True, eq=False)
class Pull(Issue):
    """Its `state` is "open", "closed" or "merged"."""

    head_repo: "Repository"
    branch: str
    head_sha: str
    base: str
    base_sha: str
    is_draft: bool
    review: str | None = None  # "APPROVED" or "CHANGES_REQUESTED"
    is_queued: bool = False
    events: list = field(default_factory=list)  # of its timeline: GraphQL's name, and the time
    merge_sha: str | None = None
    pushed: int = field(default_factory=lambda: int(time.time()))  # when its head became the head

    def __post_init__(self):
        super().__post_init__()
        self.was_pushed_as_draft = self.is_draft  # which is what CI goes by

    @property
    def draft(self):
        return self.is_draft

    @draft.setter
    def draft(self, draft):
        if draft != self.is_draft:
            self.dequeue()
            self.is_draft = draft
            self._note("ConvertToDraftEvent" if draft else "ReadyForReviewEvent")

    def _note(self, event):
        self.events.append((event, self._later()))

    def _later(self):
        return max(int(time.time()), self.pushed + 1, *(at + 1 for _, at in self.events))

    @property
    def rules(self):
        return (self.base == self.repo.default_branch and self.repo.rules) or Rules()

    def retarget(self, base):
        self.dequeue()
        self.base = base
        self.follow()

    def close(self):
        self.dequeue()
        super().close()

    def require_rules_met(self):
        """People's merges in tests bypass this, as an administrator's may."""
        if self.rules.reviews and self.review != "APPROVED":
            raise Refusal(405, "At least 1 approving review is required.")
        for name, app in self.rules.required:
            if self.repo.conclusion(self.head_sha, name, app) not in ("success", "skipped"):
                raise Refusal(405, f'Required status check "{name}" is expected.')

    def enqueue(self, sha=None):
        if not self.rules.queue or self.draft or self.is_queued or self.state != "open":
            raise Refusal(422, "Pull request cannot be added to a merge queue")
        if sha not in (None, self.head_sha):
            raise Refusal(422, "Expected head oid does not match")
        self.require_rules_met()
        self.is_queued = True

    def dequeue(self):
        if self.is_queued:
            self.is_queued = False
            self._note("RemovedFromMergeQueueEvent")

    def comment(self, body, by=MAINTAINER):
        # Tests are quicker than GitHub's clock, by which a fork's pushes and comments are ordered.
        comment = super().comment(body, by)
        if self.head_repo is not self.repo:
            comment.created = max(comment.created, self.pushed + 1)
        return comment

    @property
    def url(self):
        return f"{self.repo.url}/pull/{self.number}"

    def commit(self, files, **options):
        return self.head_repo.commit(files, branch=self.branch, **options)

    def merge(self, method="merge", sha=None):
        with self.repo.github.lock:
            if self.state != "open":
                raise Refusal(405, "Pull Request is not mergeable")
            if self.draft:
                raise Refusal(405, "Pull Request is still a draft")
            if method not in self.repo.merge_methods:
                raise Refusal(
                    405, f"{method.capitalize()} merges are not allowed on this repository."
                )
            if sha not in (None, self.head_sha):
                raise Refusal(409, "Head branch was modified. Review and try the merge again.")
            message, author = f"{self.title} (#{self.number})", _identity(self.author)
            self.merge_sha = self.repo.bare.merged(
                self.base_sha, self.head_sha, method, message, author
            )
            self.state, self.is_queued = "merged", False
            self.repo.set_branch(self.base, self.merge_sha)
            return self.merge_sha

    def follow(self):
        head, base = self.head_repo.branches.get(self.branch), self.repo.branches.get(self.base)
        if not (head and base):
            self.state = "closed"
        elif (head, base) != (self.head_sha, self.base_sha):
            if self.repo.bare.store.is_ancestor(head, base):
                by_hand = head == self.head_sha
                self.state, self.merge_sha = ("merged", base) if by_hand else ("closed", None)
            if head != self.head_sha:
                self.dequeue()
                times = [int(time.time()), *(each.created for each in self.comments)]
                self.pushed = max([*times, *(at + 1 for _, at in self.events)])
                self.was_pushed_as_draft = self.draft
            self.head_sha, self.base_sha = head, base
            self.repo.bare.set_ref(f"refs/pull/{self.number}/head", head)


@dataclass(kw_only=True, eq=False)
class WorkflowRun(Run):
    repo: "Repository"
    workflow: str
    title: str
    inputs: dict
    event: str = "workflow_dispatch"
    unlisted: int = 0  # how many more listings leave it out
    expired: bool = False  # its artifacts are gone


class Repository:
    RECORDS = ("rights", "numbered", "statuses", "check_runs", "commit_comments", "rules")

    def __init__(self, github, owner, name, *, default_branch="main", private=False, parent=None):
        self.github, self.owner, self.name, self.parent = github, owner, name, parent
        self.default_branch, self.private = default_branch, private
        self.id, self.url = next(_ids), f"{github.url}/{owner}/{name}"
        self.bare = github.bare_repository(
            github.folder / str(self.id), default_branch, parent and parent.bare
        )
        self.world = None
        self.merge_methods = {"merge", "squash", "rebase"}
        self.runners = []  # the labels of each self-hosted runner
        self.rights = {owner: "admin"}  # by login: admin, maintain, write, triage or read
        self.numbered = []  # issues and pull requests
        self.statuses = {}  # by commit: every status set, oldest first
        self.check_runs = {}  # by commit: every run, oldest first
        self.rules = None
        self.commit_comments = {}  # by commit

    def __repr__(self):
        return f"<{self.owner}/{self.name}>"

    def __deepcopy__(self, memo):
        return self  # a saved record still belongs to this repository

    # Code

    @property
    def branches(self):
        return self.bare.refs("refs/heads")

    @property
    def head(self):
        return self.branches[self.default_branch]

    def show(self, path, rev="HEAD"):
        """A file's text, or None."""
        data = self.bare.unremembering().read(rev, [path]).get(path)
        return data and data.decode()

    def log(self, *revisions):
        return self.bare.unremembering().log(*revisions or ["HEAD"])

    def protect(self, **rules):
        self.rules = Rules(**rules)

    @property
    def protected_branches(self):
        """Those to which GitHub refuses a push."""
        queued = [each.branch for each in self.open_pulls if each.is_queued]
        return queued + [self.default_branch] * bool(self.rules)

    def commit(self, files, *, branch=None, message="Change", by=MAINTAINER):
        """Pushes a commit to a branch, made from the default one if it is new. None deletes."""
        with self.github.lock:
            branch, branches = branch or self.default_branch, self.branches
            parent = branches.get(branch) or branches.get(self.default_branch)
            changes = {
                p: data.encode() if isinstance(data, str) else data for p, data in files.items()
            }
            tree, person = self.bare.store.with_files(parent, changes), _identity(by)
            sha = self.bare.commit(
                tree, message, filter(None, [parent]), author=person, committer=person
            )
            self.set_branch(branch, sha)
            return sha

    def set_branch(self, branch, sha):
        """Force-pushes. None deletes the branch."""
        self.bare.set_ref(f"refs/heads/{branch}", sha)
        self.follow()

    def follow(self):
        """Brings pull requests up to date with this repository's branches."""
        for pull in self.pulls + (self.parent.pulls if self.parent else []):
            if pull.state == "open":
                pull.follow()

    def install_workflow(self, name):
        text = (paths.shipped("workflows") / name).read_text()
        self.commit({f".github/workflows/{name}": text}, message=f"Add {name}")

    def fork(self, owner):
        for each in self.github.repos:
            if each.parent is self and each.owner == owner:
                return each
        name = f"{self.name}-1" if self.github.find(owner, self.name) else self.name
        fork = Repository(self.github, owner, name, default_branch=self.default_branch, parent=self)
        for branch, sha in self.branches.items():
            fork.bare.set_ref(f"refs/heads/{branch}", sha)
        self.github.repos.append(fork)
        return fork

    # The world's clone

    def push(self, *branches):
        """Publishes what `world.commit` made: these branches, or all. Never forces."""
        refspecs = branches or ["refs/heads/*:refs/heads/*"]
        git(self.world.path(self.name), "push", "--tags", self.bare.path, *refspecs)
        self.follow()

    def fetch(self):
        """Makes the world's clone show every branch as it is here."""
        clone = self.world.path(self.name)
        git(clone, "fetch", "--update-head-ok", self.bare.path, "+refs/heads/*:refs/heads/*")
        git(clone, "reset", "--hard")

    def register(self, subdir="", rev="main"):
        self.fetch()
        self.world.register(self.name, subdir, rev)

    # Issues and pull requests

    @property
    def pulls(self):
        """In any state, oldest first."""
        return [each for each in self.numbered if isinstance(each, Pull)]

    @property
    def open_pulls(self):
        return [each for each in self.pulls if each.state == "open"]

    @property
    def issues(self):
        return [each for each in self.numbered if not isinstance(each, Pull)]

    def open_issue(self, title, body="", by=MAINTAINER):
        self.numbered.append(Issue(self, len(self.numbered) + 1, by, title, body))
        return self.numbered[-1]

    def open_pull(
        self,
        branch,
        title="Change",
        body="",
        *,
        by=MAINTAINER,
        head_repo=None,
        base=None,
        draft=False,
    ):
        head_repo, base = head_repo or self, base or self.default_branch
        head_sha, base_sha = head_repo.branches.get(branch), self.branches.get(base)
        if not (head_sha and base_sha):
            raise Refusal(422, "Validation Failed", f"{'base' if head_sha else 'head'} is invalid")
        if any(
            (p.head_repo, p.branch, p.base) == (head_repo, branch, base) for p in self.open_pulls
        ):
            exists = f"A pull request already exists for {head_repo.owner}:{branch}."
            raise Refusal(422, "Validation Failed", exists)
        if self.bare.store.is_ancestor(head_sha, base_sha):
            raise Refusal(422, "Validation Failed", f"No commits between {base} and {branch}")
        pull = Pull(
            *(self, len(self.numbered) + 1, by, title, body),
            head_repo=head_repo,
            branch=branch,
            head_sha=head_sha,
            base=base,
            base_sha=base_sha,
            is_draft=draft,
        )
        self.numbered.append(pull)
        self.bare.set_ref(f"refs/pull/{pull.number}/head", head_sha)
        return pull

    def comment_on_commit(self, sha, body, by=MAINTAINER):
        comment = Comment(by, body, f"{self.url}/commit/{sha}")
        self.commit_comments.setdefault(sha, []).append(comment)
        return comment

    # The repository's own CI

    def set_check(
        self,
        sha,
        conclusion="success",
        name="test",
        *,
        app=ACTIONS_APP,
        workflow="CI",
        event="push",
    ):
        """One more check run, such as an Actions job. A conclusion of None is still running."""
        self.check_runs.setdefault(sha, []).append(CheckRun(name, conclusion, app, workflow, event))

    def conclusion(self, sha, name, app=None):
        """Of the newest check run of that name, or else the state of that status."""
        runs = [e for e in self.check_runs.get(sha, []) if e.name == name and app in (None, e.app)]
        status = self.latest_statuses(sha).get(name.lower(), {})
        return runs[-1].conclusion if runs else status.get("state")

    def set_status(
        self, sha, state="success", context="buildkite", description=None, target_url=None
    ):
        history = self.statuses.setdefault(sha, [])
        if sum(each["context"].lower() == context.lower() for each in history) >= 1000:
            raise Refusal(422, "Validation Failed", "This SHA and context has too many statuses.")
        within(140, "description", description)
        history.append(
            {
                "id": next(_ids),
                "created_at": moment(time.time()),
                "context": context,
                "state": state,
                "description": description,
                "target_url": target_url,
            }
        )
        return history[-1]

    def latest_statuses(self, sha):
        """By context, in lower case."""
        return {each["context"].lower(): each for each in self.statuses.get(sha, [])}
