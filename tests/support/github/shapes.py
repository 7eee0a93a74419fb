"""The stand-in's records as GitHub spells them. The description supplies the other fields."""

import zlib

from tests.support.github.model import Pull, moment


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


def repository(repo):
    return {
        "id": repo.id,
        "name": repo.name,
        "full_name": f"{repo.owner}/{repo.name}",
        "owner": user(repo.owner),
        "html_url": repo.url,
        "private": repo.private,
        "fork": bool(repo.parent),
        "default_branch": repo.default_branch,
    }


def full_repository(repo):
    return repository(repo) | ({"parent": repository(repo.parent)} if repo.parent else {})


def _numbered(item):
    return {
        "id": item.id,
        "node_id": f"node-{item.id}",
        "number": item.number,
        "html_url": item.url,
        "title": item.title,
        "body": item.body,
        "user": user(item.author),
        "state": "open" if item.state == "open" else "closed",
        "created_at": moment(item.created),
    }


def issue(item):
    link = {"pull_request": {"html_url": item.url}} if isinstance(item, Pull) else {}
    return _numbered(item) | link


def pull(item):
    def end(repo, branch, sha):
        label = f"{repo.owner}:{branch}"
        return {"label": label, "ref": branch, "sha": sha, "repo": repository(repo)}

    return _numbered(item) | {
        "draft": item.draft,
        "head": end(item.head_repo, item.branch, item.head_sha),
        "base": end(item.repo, item.base, item.base_sha),
        "merged_at": moment(item.created) if item.merge_sha else None,
        # Before the merge, GitHub names a throwaway commit here.
        "merge_commit_sha": item.merge_sha or item.head_sha[::-1],
    }


def full_pull(item):
    return pull(item) | {"merged": item.state == "merged", "mergeable": None}


def comment(item):
    return {
        "id": item.id,
        "user": user(item.author),
        "body": item.body,
        "html_url": f"{item.place}#comment-{item.id}",
        "created_at": moment(item.created),
        "updated_at": moment(item.created + item.edits),
    }


def check_run(sha, run):
    return _progress(sha, run) | {
        "name": run.name,
        "started_at": moment(run.created),
        "app": {"id": run.app},
        "check_suite": {"id": run.id},
    }


def workflow_run_of(sha, run):
    return _progress(sha, run) | {
        "name": run.workflow,
        "workflow_id": zlib.crc32(run.workflow.encode()),
        "check_suite_id": run.id,
        "event": run.event,
    }


def _progress(sha, run):
    status = "completed" if run.conclusion else "in_progress"
    return {"id": run.id, "head_sha": sha, "status": status, "conclusion": run.conclusion}


def branch(name, rules):
    classic = rules if rules and not rules.ruleset else None
    required = classic.required if classic else []
    checks = {
        "contexts": [context for context, _ in required],
        "checks": [{"context": context, "app_id": app} for context, app in required],
    }
    protection = {"enabled": bool(classic), "required_status_checks": checks}
    return {"name": name, "protected": bool(rules), "protection": protection}


def ruleset(rules):
    if not (rules and rules.ruleset):
        return []
    checks = [
        {"context": name} | ({"integration_id": app} if app else {}) for name, app in rules.required
    ]
    required = {"required_status_checks": checks, "strict_required_status_checks_policy": False}
    return [
        {"type": "non_fast_forward"},
        {"type": "pull_request"},
        *[{"type": "required_status_checks", "parameters": required}] * bool(checks),
        *[{"type": "merge_queue"}] * rules.queue,
    ]


def workflow_run(run):
    return {
        "id": run.number,
        "html_url": run.url,
        "display_title": run.title,
        "event": run.event,
        "path": f".github/workflows/{run.workflow}",
        "status": "completed" if run.outcome else "queued",
        "conclusion": run.outcome,
    }


def event(action, item, said=None):
    """The payload of `pull_request` or, given a comment, of `issue_comment`."""
    about = (
        {"issue": issue(item), "comment": comment(said)}
        if said
        else {"number": item.number, "pull_request": full_pull(item)}
    )
    sender = user((said or item).author)
    return {"action": action, "repository": repository(item.repo), "sender": sender, **about}
