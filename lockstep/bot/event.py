"""The payload of a workflow's event. It may be late, repeated or forged, so little is read."""

import json
from pathlib import Path
from typing import NamedTuple

from lockstep.errors import BadInput
from lockstep.host import files


class Event(NamedTuple):
    repo: str  # a URL
    head: str | None  # of the pull request that changed


def read_event(path: Path) -> Event:
    try:
        payload = json.loads(files.read_text(path))
    except (ValueError, RecursionError):
        payload = None
    match payload:
        case {"repository": {"html_url": str(repo)}, "workflow_run": {"head_sha": str(head)}}:
            return Event(repo, head)
        case {"repository": {"html_url": str(repo)}, "pull_request": {"head": {"sha": str(head)}}}:
            return Event(repo, head)
        case {"repository": {"html_url": str(repo)}}:
            return Event(repo, None)
    raise BadInput(
        f"{path} is not the JSON of a GitHub event in a repository.", 'Give "$GITHUB_EVENT_PATH".'
    )
