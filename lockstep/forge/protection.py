"""What guards a branch on GitHub: its protection, its rulesets, its reviews and its merge queue."""

from typing import Any, NamedTuple
from urllib.parse import quote

from lockstep.forge.activity import pushed_at
from lockstep.forge.api import Api, moment
from lockstep.forge.checks import RequiredCheck
from lockstep.forge.pulls import Mergeability, Pull
from lockstep.forge.web import Refused

_ALLOWING_A_PUSH = {"creation", "deletion", "non_fast_forward", "required_linear_history"}
_READIED, _DRAFTED = "ReadyForReviewEvent", "ConvertToDraftEvent"
_DEQUEUED = "RemovedFromMergeQueueEvent"
_MERGEABILITY = """query($id: ID!) { node(id: $id) { ... on PullRequest {
  isMergeQueueEnabled isInMergeQueue reviewDecision
  timelineItems(last: 100, itemTypes: [
    READY_FOR_REVIEW_EVENT, CONVERT_TO_DRAFT_EVENT, REMOVED_FROM_MERGE_QUEUE_EVENT
  ]) { nodes {
    __typename
    ... on ReadyForReviewEvent { createdAt }
    ... on ConvertToDraftEvent { createdAt }
    ... on RemovedFromMergeQueueEvent { createdAt }
  } }
} } }"""
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
_DEQUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"


class BranchRules(NamedTuple):
    needs_pull: bool = False  # it may refuse a direct push
    checks: tuple[RequiredCheck, ...] = ()


def branch_rules(api: Api, repo: str, branch: str) -> BranchRules:
    """From the two addresses that need no administrator's token."""
    name = quote(branch, safe="")
    described, rules = api.get(repo, f"/branches/{name}"), _rulesets(api, repo, name)
    protection = described.get("protection", {})
    classic = protection.get("required_status_checks", {})
    apps = {each["context"]: each["app_id"] for each in classic.get("checks", ())}
    apps = dict.fromkeys(classic.get("contexts", ())) | apps
    checks = [RequiredCheck(context, None if app == -1 else app) for context, app in apps.items()]
    checks += [
        RequiredCheck(each["context"], each.get("integration_id"))
        for rule in rules
        if rule["type"] == "required_status_checks"
        for each in rule["parameters"]["required_status_checks"]
    ]
    is_protected = protection.get("enabled", described["protected"])
    has_rule = any(rule["type"] not in _ALLOWING_A_PUSH for rule in rules)
    return BranchRules(is_protected or has_rule, tuple(checks))


def _rulesets(api: Api, repo: str, branch: str) -> list[Any]:
    try:
        return list(api.pages(repo, f"/rules/branches/{branch}"))
    except Refused as error:
        # A plan or a server that has no rulesets.
        if error.status == 404 or (error.status == 403 and "Upgrade" in error.problem):
            return []
        raise


def mergeability(api: Api, pull: Pull) -> Mergeability:
    """Needs a token, as all of GraphQL does."""
    found = api.graphql(pull.repo, _MERGEABILITY, id=pull.node_id)["node"]
    events = [(e["__typename"], moment(e["createdAt"])) for e in found["timelineItems"]["nodes"]]
    pushed = pushed_at(api, pull) if events else None
    since = [(kind, time) for kind, time in events if pushed is None or time >= pushed]
    toggles = [(kind, time) for kind, time in since if kind != _DEQUEUED]
    # GitHub's times are whole seconds, so a toggle in the second of the push may have come first.
    was_draft = bool(toggles) and toggles[0] in ((_READIED, toggles[0][1]), (_DRAFTED, pushed))
    return Mergeability(
        was_pushed_as_draft=None if toggles and pushed is None else was_draft,
        needs_review=found["reviewDecision"] in ("REVIEW_REQUIRED", "CHANGES_REQUESTED"),
        has_queue=found["isMergeQueueEnabled"],
        is_queued=found["isInMergeQueue"],
        was_dequeued=any(kind == _DEQUEUED for kind, _ in since),
    )


def enqueue(api: Api, pull: Pull) -> None:
    """Only if the head is still `pull.head_sha`."""
    api.graphql(pull.repo, _ENQUEUE, id=pull.node_id, head=pull.head_sha)


def dequeue(api: Api, pull: Pull) -> None:
    api.graphql(pull.repo, _DEQUEUE, id=pull.node_id)
