"""What has lately happened in a repository, by GitHub's own clock."""

from collections.abc import Iterator
from datetime import UTC, datetime

from lockstep.forge.api import Api, moment
from lockstep.forge.github import as_comment
from lockstep.forge.pulls import Comment, Pull
from lockstep.forge.web import Refused


def comments_since(api: Api, repo: str, since: float) -> Iterator[tuple[int, Comment]]:
    """On all its issues and pull requests, oldest first, each with their number."""
    # From the start of that hour, so that the address stays the same and a repeated read is free.
    start = datetime.fromtimestamp(since, UTC).strftime("%Y-%m-%dT%H:00:00Z")
    for each in api.pages(repo, "/issues/comments", since=start):
        yield int(each["issue_url"].rpartition("/")[2]), as_comment(each)


def pushed_at(api: Api, pull: Pull) -> float | None:
    """When its head became the head, if GitHub says. A commit's own dates can be anything."""
    if not pull.head_repo:
        return None
    try:
        pushes = api.get(
            pull.head_repo, "/activity", ref=f"refs/heads/{pull.head_branch}", per_page=1
        )
    except Refused as error:
        if error.status in (403, 404):
            return None
        raise
    is_current = pushes and pushes[0]["after"] == pull.head_sha
    return moment(pushes[0]["timestamp"]) if is_current else None
