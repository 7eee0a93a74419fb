"""GraphQL, validated and executed against GitHub's official schema."""

import re
from functools import cache

import graphql

from tests.support.github import shapes
from tests.support.services.standin import Refusal
from tests.support.tools import npm_file

PACKAGE, FILE = "@octokit/graphql-schema@16.0.0", "schema.graphql"


@cache
def _schema():
    text = re.sub(r'(?s)""".*?"""', "", npm_file(PACKAGE, FILE).read_text())
    return graphql.build_schema(text, assume_valid=True, no_location=True)


@cache
def _document(query):
    document = graphql.parse(query)
    assert not (errors := graphql.validate(_schema(), document)), errors
    return document


def answer(call):
    """GitHub refuses with a 200."""
    document, variables = _document(call.body["query"]), call.body["variables"]
    done = graphql.execute_sync(_schema(), document, Root(call), variable_values=variables)
    if not done.errors:
        return {"data": done.data}
    refusal = done.errors[0].original_error
    assert isinstance(refusal, Refusal), done.errors
    kind = {403: "FORBIDDEN", 404: "NOT_FOUND"}.get(refusal.response.status, "UNPROCESSABLE")
    return {"data": done.data, "errors": [{"type": kind, "message": refusal.message}]}


class Root:
    def __init__(self, call):
        self._call = call

    def viewer(self, _):
        return {"login": self._call.actor.login}

    def node(self, _, id):
        pull = self._pull(id)

        def timeline(_, last, itemTypes):
            wanted = {each.title().replace("_", "") for each in itemTypes}
            events = [{"__typename": k, "createdAt": shapes.moment(t)} for k, t in pull.events]
            return {"nodes": [each for each in events if each["__typename"] in wanted][-last:]}

        return {
            "__typename": "PullRequest",
            "isMergeQueueEnabled": pull.rules.queue,
            "isInMergeQueue": pull.is_queued,
            "reviewDecision": pull.review or ("REVIEW_REQUIRED" if pull.rules.reviews else None),
            "timelineItems": timeline,
        }

    def convertPullRequestToDraft(self, _, input):
        return self._set_draft(input, True)

    def markPullRequestReadyForReview(self, _, input):
        return self._set_draft(input, False)

    def enqueuePullRequest(self, _, input):
        self._writable(input["pullRequestId"]).enqueue(input.get("expectedHeadOid"))
        return {}

    def dequeuePullRequest(self, _, input):
        self._writable(input["id"]).dequeue()
        return {}

    def _set_draft(self, input, draft):
        pull = self._pull(input["pullRequestId"])
        if pull.author != self._call.actor.login:
            self._writable(input["pullRequestId"])
        if pull.state != "open":
            raise Refusal(422, "Pull request is closed")
        pull.draft = draft
        return {"pullRequest": {"isDraft": draft}}

    def _pull(self, id):
        for repo in self._call.github.repos:
            for pull in repo.pulls:
                if f"node-{pull.id}" == id:
                    return pull
        raise Refusal(404, f"Could not resolve to a node with the global id of '{id}'")

    def _writable(self, id):
        if not self._call.actor.may_push((pull := self._pull(id)).repo):
            raise Refusal(403, "Resource not accessible by this token")
        return pull
