"""The operations that the stand-in serves, by their names in GitHub's description."""

import json
import re
import time
from dataclasses import dataclass, field

import yaml

from tests.support.github import shapes
from tests.support.github.model import ACTIONS_APP, Issue, Pull, WorkflowRun
from tests.support.services.standin import Refusal, Request, Response

HANDLERS = {}
ARTIFACTS = {"result": "result.json", "log": "job.log"}


def serves(name, status=200):
    def register(handler):
        HANDLERS[name] = handler, status
        return handler

    return register


@dataclass
class Call:
    github: object
    request: Request
    actor: object
    path: dict  # the parameters in the path
    headers: dict = field(default_factory=dict)  # for the reply

    @property
    def query(self):
        return self.request.query

    @property
    def body(self):
        return self.request.json

    @property
    def repo(self):
        return self.github.visible(self.actor, self.path["owner"], self.path["repo"])

    def needs(self, *roles):
        if self.actor.role(self.repo) not in roles:
            raise Refusal(403, "Resource not accessible by this token")
        return self.repo

    def writable(self):
        return self.needs("admin", "maintain", "write")

    def own(self, item):
        if item.author != self.actor.login:
            self.writable()
        return item

    def numbered(self, kind):
        number = int(self.path.get("pull_number") or self.path["issue_number"])
        return _one(e for e in self.repo.numbered if e.number == number and isinstance(e, kind))

    def commit(self, name):
        sha = self.repo.branches.get(self.path[name], self.path[name])
        self.github.require_commit(self.repo, sha)
        return sha

    def run(self):
        number = int(self.path["run_id"])
        return _one(e for e in self.github.runs if e.number == number and e.repo is self.repo)

    def page(self, items, shape=lambda item: item):
        items, self.headers = self.github.page(self.request, items)
        return [shape(each) for each in items]

    def counted(self, key, items, shape=lambda item: item):
        return {"total_count": len(items), key: self.page(items, shape)}

    def in_state(self, items):
        """Newest first."""
        wanted = self.query.get("state", "open")
        return [
            e for e in items[::-1] if wanted == "all" or (e.state == "open") == (wanted == "open")
        ]


def _one(items):
    for item in items:
        return item
    raise Refusal(404, "Not Found")


# Repositories and rights


@serves("repos/get")
def get_repository(call):
    return shapes.full_repository(call.repo)


@serves("repos/get-branch")
def get_branch(call):
    name = _one(each for each in call.repo.branches if each == call.path["branch"])
    return shapes.branch(name, call.repo.rules if name == call.repo.default_branch else None)


@serves("repos/get-branch-rules")
def get_branch_rules(call):
    is_default = call.path["branch"] == call.repo.default_branch
    return call.page(shapes.ruleset(call.repo.rules) if is_default else [])


@serves("repos/list-activities")
def list_pushes(call):
    """Only the latest push, and only to a branch that has an open pull request."""
    repo, ref = call.repo, call.query["ref"]
    return [
        {"ref": ref, "after": pull.head_sha, "timestamp": shapes.moment(pull.pushed)}
        for pull in (repo.parent or repo).open_pulls
        if pull.head_repo is repo and f"refs/heads/{pull.branch}" == ref
    ]


@serves("repos/create-fork", 202)
def create_fork(call):
    if call.actor.login.endswith("[bot]"):
        raise Refusal(403, "Resource not accessible by integration")
    return shapes.full_repository(call.repo.fork(call.actor.login))


@serves("repos/get-collaborator-permission-level")
def get_permission(call):
    repo = call.writable()
    role = repo.rights.get(call.path["username"], "none" if repo.private else "read")
    return {
        "permission": {"maintain": "write", "triage": "read"}.get(role, role),
        "role_name": role,
    }


@serves("apps/get-repo-installation")
def get_installation(call):
    owners = call.github.installations(call.request)
    return {"id": _one(i for i, owner in enumerate(owners, 1) if owner == call.path["owner"])}


@serves("apps/create-installation-access-token", 201)
def create_token(call):
    owner = call.github.installations(call.request)[int(call.path["installation_id"]) - 1]
    permissions = call.github.app_permissions
    token = call.github.token(
        "lockstep-app[bot]", owner=owner, workflows="workflows" in permissions
    )
    ends = shapes.moment(time.time() + call.github.token_seconds)
    return {"token": token, "expires_at": ends, "permissions": permissions}


# Pull requests


@serves("pulls/list")
def list_pulls(call):
    pulls = call.in_state(call.repo.pulls)
    owner, colon, branch = call.query.get("head", "").partition(":")
    if colon:
        pulls = [
            p for p in pulls if (p.head_repo.owner.lower(), p.branch) == (owner.lower(), branch)
        ]
    return call.page(pulls, shapes.pull)


@serves("pulls/get")
def get_pull(call):
    return shapes.full_pull(call.numbered(Pull))


@serves("pulls/create", 201)
def create_pull(call):
    repo, body = call.repo, call.body
    owner, _, branch = body["head"].rpartition(":")
    forks = [e for e in call.github.repos if e.parent is repo and e.owner.lower() == owner.lower()]
    if not forks and owner.lower() not in ("", repo.owner.lower()):
        raise Refusal(422, "Validation Failed", "head is invalid")
    source = forks[0] if forks else call.writable()
    options = {"head_repo": source, "base": body["base"], "draft": body.get("draft", False)}
    pull = repo.open_pull(branch, body["title"], body.get("body"), by=call.actor.login, **options)
    return shapes.full_pull(pull)


@serves("pulls/update")
def update_pull(call):
    return shapes.full_pull(_updated(call, Pull))


@serves("pulls/merge")
def merge_pull(call):
    call.writable()
    pull = call.numbered(Pull)
    if pull.rules.queue:
        raise Refusal(405, "Changes must be made through the merge queue")
    pull.require_rules_met()
    sha = pull.merge(call.body.get("merge_method", "merge"), call.body.get("sha"))
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}


# Issues and comments


@serves("issues/list-for-repo")
def list_issues(call):
    return call.page(call.in_state(call.repo.numbered), shapes.issue)


@serves("issues/get")
def get_issue(call):
    return shapes.issue(call.numbered(Issue))


@serves("issues/create", 201)
def create_issue(call):
    return shapes.issue(
        call.repo.open_issue(call.body["title"], call.body.get("body"), call.actor.login)
    )


@serves("issues/update")
def update_issue(call):
    return shapes.issue(_updated(call, Issue))


def _updated(call, kind):
    item = call.own(call.numbered(kind))
    item.edit(call.body.get("title", item.title), call.body.get("body", item.body))
    if "state" in call.body:
        (item.reopen if call.body["state"] == "open" else item.close)()
    return item


@serves("issues/list-comments")
def list_comments(call):
    return call.page(call.numbered(Issue).comments, shapes.comment)


@serves("issues/list-comments-for-repo")
def list_all_comments(call):
    comments = [
        shapes.comment(each) | {"issue_url": f"{call.repo.url}/issues/{item.number}"}
        for item in call.repo.numbered
        for each in item.comments
    ]
    recent = [each for each in comments if each["updated_at"] >= call.query.get("since", "")]
    return call.page(sorted(recent, key=lambda each: each["id"]))


@serves("issues/create-comment", 201)
def create_comment(call):
    return shapes.comment(call.numbered(Issue).comment(call.body["body"], call.actor.login))


@serves("issues/update-comment")
def update_comment(call):
    comments = (comment for item in call.repo.numbered for comment in item.comments)
    comment = call.own(_one(each for each in comments if each.id == int(call.path["comment_id"])))
    comment.edit(call.body["body"])
    return shapes.comment(comment)


@serves("repos/list-comments-for-commit")
def list_commit_comments(call):
    return call.page(call.repo.commit_comments.get(call.commit("commit_sha"), []), shapes.comment)


@serves("repos/create-commit-comment", 201)
def create_commit_comment(call):
    sha = call.commit("commit_sha")
    return shapes.comment(call.repo.comment_on_commit(sha, call.body["body"], call.actor.login))


# Statuses and checks


@serves("repos/get-combined-status-for-ref")
def get_combined_status(call):
    statuses = list(call.repo.latest_statuses(call.commit("ref")).values())
    states = {each["state"] for each in statuses}
    state = "success" if states == {"success"} else "pending"
    return call.counted("statuses", statuses) | {
        "state": "failure" if states & {"failure", "error"} else state
    }


@serves("repos/create-commit-status", 201)
def create_status(call):
    return call.writable().set_status(call.commit("sha"), **call.body)


@serves("checks/list-for-ref")
def list_check_runs(call):
    sha = call.commit("ref")
    runs = [each for each in call.repo.check_runs.get(sha, []) if each.name]
    return call.counted("check_runs", runs[::-1], lambda each: shapes.check_run(sha, each))


# Actions


@serves("actions/list-self-hosted-runners-for-repo")
def list_runners(call):
    runners = call.needs("admin").runners
    return call.counted("runners", runners, lambda names: {"labels": [{"name": n} for n in names]})


@serves("actions/create-workflow-dispatch")
def dispatch(call):
    repo, name, inputs = call.writable(), call.path["workflow_id"], call.body.get("inputs", {})
    workflow = yaml.safe_load(_one(filter(None, [repo.show(f".github/workflows/{name}")])))
    if call.body["ref"] not in repo.branches | repo.bare.refs("refs/tags"):
        raise Refusal(422, f"No ref found for: {call.body['ref']}")
    declared = (workflow[True]["workflow_dispatch"] or {}).get("inputs", {})  # YAML 1.1's `on`
    if unexpected := inputs.keys() - declared.keys():
        raise Refusal(422, f"Unexpected inputs provided: {sorted(unexpected)}")
    if missing := [
        key for key, each in declared.items() if each.get("required") and key not in inputs
    ]:
        raise Refusal(422, f"Required input '{missing[0]}' not provided")
    if len(json.dumps(inputs, separators=(",", ":"))) > 65_535:
        raise Refusal(422, "inputs are too large")
    title = re.sub(r"\${{ inputs\.(\w+) }}", lambda m: inputs[m[1]], workflow.get("run-name", name))
    number = len(call.github.runs) + 1
    run = WorkflowRun(
        number=number,
        url=f"{repo.url}/actions/runs/{number}",
        packed=inputs.get("job", ""),
        repo=repo,
        workflow=name,
        title=title,
        inputs=inputs,
        unlisted=call.github.listing_lag,
    )
    call.github.start(run)
    if call.body.get("return_run_details") and call.github.gives_run_details:
        return {"workflow_run_id": number, "html_url": run.url}
    return Response(204)


@serves("actions/list-workflow-runs")
def list_runs(call):
    repo, name = call.repo, call.path["workflow_id"]
    runs = [run for run in call.github.runs[::-1] if (run.repo, run.workflow) == (repo, name)]
    if not runs and not repo.show(f".github/workflows/{name}"):
        raise Refusal(404, "Not Found")
    listed = [r for r in runs if not r.unlisted and call.query.get("event", r.event) == r.event]
    for run in runs:
        run.unlisted = max(run.unlisted - 1, 0)
    return call.counted("workflow_runs", listed, shapes.workflow_run)


@serves("actions/list-workflow-runs-for-repo")
def list_runs_of_commit(call):
    sha = call.query["head_sha"]
    runs = [each for each in call.repo.check_runs.get(sha, []) if each.app == ACTIONS_APP]
    return call.counted("workflow_runs", runs[::-1], lambda e: shapes.workflow_run_of(sha, e))


@serves("actions/get-workflow-run")
def get_run(call):
    return shapes.workflow_run(call.run())


@serves("actions/cancel-workflow-run", 202)
def cancel_run(call):
    call.writable()
    if call.run().outcome:
        raise Refusal(409, "Cannot cancel a workflow run that is completed.")
    call.run().end("cancelled")
    return {}


@serves("actions/list-workflow-run-artifacts")
def list_artifacts(call):
    run = call.run()
    artifacts = [
        {"id": run.number * len(ARTIFACTS) + index, "name": name, "expired": run.expired}
        for index, (name, file) in enumerate(ARTIFACTS.items())
        if file in run.files and call.query.get("name", name) == name
    ]
    return call.counted("artifacts", artifacts)


@serves("actions/download-artifact")
def download_artifact(call):
    if not call.actor.login:
        raise Refusal(401, "Requires authentication")
    number, index = divmod(int(call.path["artifact_id"]), len(ARTIFACTS))
    if call.github.runs[number - 1].expired:
        raise Refusal(410, "Artifact has expired")
    file = list(ARTIFACTS.values())[index]
    return Response(302, headers={"Location": f"{call.github.url}/storage/{number}/{file}"})
