"""Following a request to Registrator: its reply, then its pull request to the registry."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from lockstep.forge.address import pull_address
from lockstep.forge.github import GitHub
from lockstep.forge.pulls import Comment, Pull

_REGISTRATOR = "JuliaRegistrator"
_REQUEST = re.compile(rf"@{_REGISTRATOR}[ `]+register\b(.*)", re.IGNORECASE)
_SUBDIR = re.compile(r"""subdir\s*=\s*["']?([^\s"'`,)]+)""")
_ACCEPTED = re.compile(r"Registration pull request \w+: \[.*?\]\((\S+?)\)")
_TAG = re.compile(r"^git tag -a (?:(\S+)-)?v\d", re.MULTILINE)
_REFUSED = "Error while trying to register:"
_UNMET = re.compile(r"which are not met.*?\n(.*?)(?=^## |\Z)", re.DOTALL | re.MULTILINE)
_SHOWN_CHARACTERS = 300


class Registration(NamedTuple):
    """How far the request for one package has come."""

    # "proposed" and the stages after it are those of the registry's pull request.
    stage: Literal["asked", "refused", "proposed", "held", "closed", "merged"]
    since: float
    said: str = ""  # why Registrator refused it, or why AutoMerge holds it
    url: str = ""  # of the registry's pull request


def requested_folder(comment: Comment) -> str | None:
    """The subdirectory that it asks to register: "" for the root, None if it asks nothing."""
    if _is_reply(comment) or not (request := _REQUEST.search(comment.body)):
        return None
    subdir = _SUBDIR.search(request[1])
    return subdir[1].strip("/") if subdir else ""


def registrations(comments: Sequence[Comment]) -> dict[str, Registration]:
    """By subdirectory, from the comments on one commit.

    A refusal does not name its package, but Registrator answers requests in their order.
    """
    found: dict[str, Registration] = {}
    unanswered: list[str] = []
    for comment in comments:
        text = comment.body.strip()
        if (folder := requested_folder(comment)) is not None:
            unanswered = [*(each for each in unanswered if each != folder), folder]
            progress = Registration("asked", comment.created)
        elif _is_reply(comment) and unanswered:
            accepted, tag = _ACCEPTED.match(text), _TAG.search(text)
            tagged = (e for e in unanswered if tag and e.rpartition("/")[2] == (tag[1] or ""))
            folder = next(tagged, unanswered[0])
            unanswered = unanswered[unanswered.index(folder) + 1 :]
            if accepted:
                progress = Registration("proposed", comment.created, url=accepted[1])
            else:
                progress = Registration(
                    "refused", comment.created, _short(text.removeprefix(_REFUSED))
                )
        else:
            continue
        # Anyone can ask again, and be refused. That does not undo a pull request.
        if progress.url or folder not in found or not found[folder].url:
            found[folder] = progress
    return found


def in_the_registry(github: GitHub, registration: Registration) -> Registration:
    """With what has become of its pull request, if it has one."""
    address = pull_address(registration.url)
    if not (address and github.hosts(address.repo)):
        return registration
    pull = github.pull(*address)
    if pull.state != "open":
        return registration._replace(stage=pull.state)
    objection = _objection(github, pull)
    return registration._replace(stage="held", said=objection) if objection else registration


def _objection(github: GitHub, pull: Pull) -> str:
    def has_failed(context: str) -> bool:
        status = github.status(pull.repo, pull.head_sha, context)
        return bool(status and status.state in ("failure", "error"))

    if has_failed("automerge/decision"):
        found = (_UNMET.search(each.body) for each in github.comments(pull.repo, pull.number))
        unmet = next((each[1] for each in found if each), "")
        return _short(re.sub(r"(?m)^- ", "", unmet)) or "Its guidelines are not met."
    return "A comment without [noblock] blocks it." if has_failed("automerge/comments") else ""


def _is_reply(comment: Comment) -> bool:
    return comment.author.removesuffix("[bot]") == _REGISTRATOR


def _short(text: str) -> str:
    return " ".join(text.split())[:_SHOWN_CHARACTERS]
