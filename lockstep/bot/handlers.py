"""Carrying out a command. Its effect comes before its journal entry, and is safe to repeat."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from lockstep.bot.commands import USAGE, Command
from lockstep.bot.pull_check import PullCheck
from lockstep.errors import BadInput, did_you_mean
from lockstep.forge.activity import pushed_at
from lockstep.forge.address import pull_address, same_repository
from lockstep.forge.pulls import Comment, Pull
from lockstep.journal.bot import Handled
from lockstep.journal.rollouts import Approval, Started
from lockstep.released.setting import released_suite
from lockstep.rollout.sync import Sync, pairings, propose_rollout
from lockstep.session.session import Session

_RELEASED = re.compile(r"[-\N{EN DASH}\N{EM DASH}]+released", re.IGNORECASE)  # as phones type it


@dataclass(frozen=True)
class AuthorizedCommand:
    """A command of someone with write access."""

    comment: Comment
    line: int
    command: Command


def handle(session: Session, pull: Pull, given: AuthorizedCommand) -> None:
    """What is wrong with the command becomes its reply. An outage leaves it for the next sync."""
    check = PullCheck(session, pull)
    handled = Handled(
        time=session.clock(),
        pull=pull.url,
        comment=given.comment.id,
        line=given.line,
        by=given.comment.author,
        verb=given.command.verb,
        commit=pull.head_sha,
    )
    try:
        outcome = _carry_out(check, given)
    except BadInput as error:
        outcome = {"reply": str(error), "refused": True}
    session.journal.add(handled.model_copy(update=outcome))


def _carry_out(check: PullCheck, given: AuthorizedCommand) -> Mapping[str, object]:
    verb, words, _ = given.command
    if given.comment.edited:
        # GitHub lets others than its author edit it, and does not say who did.
        raise BadInput("An edited comment is not obeyed.", "Write a new one.")
    if verb not in USAGE:
        hint = did_you_mean(verb, USAGE) or f"There are {', '.join(USAGE)}."
        raise BadInput("There is no such command.", hint)
    if words and not USAGE[verb][0] and verb != "help":
        raise BadInput("It takes no more words.", "Give it a line of its own.")
    session, pull, tested = check.session, check.pull, {"commit": check.tested.head_sha}
    match verb:
        case "test" if any(map(_RELEASED.fullmatch, words)):
            if len(words) > 1:
                raise BadInput("--released takes no more words.", "Give it a line of its own.")
            released_suite(session.manifest)  # refuses now what could never run
            return {"released": True, "reply": _approve(session, pull, given)}
        case "test":
            repos = tuple(map(session.ecosystem.repo_named, words))
            return {"repos": repos, "reply": _approve(session, pull, given)}
        case "open":
            _approve(session, pull, given)
            name = _open(check)
            return {"rollout": name, "reply": f"The rollout is `{name}`."}
        case "pair":
            return {**tested, **_pair(check, given)}
        case "cancel":
            started = check.rollout
            for _, error in Sync(session).cancel(started).errors if started else ():
                raise error
            return tested
        case "retry":
            if not session.trusts(check.tested):
                raise BadInput("Nothing has been approved, so nothing has run.")
            check.retry()
            return tested
        case "bisect" if pull.head_repo != pull.repo:
            raise BadInput(
                "That would run commits of a fork that nobody approved.",
                "Read them, and run `lockstep bisect` yourself.",
            )
    return {}


def _approve(session: Session, pull: Pull, given: AuthorizedCommand) -> str:
    """Of the commit that the comment names, or that was the head when it was written."""
    head, named = pull.head_sha, given.command.commit
    again = f"Read {head[:7]}, and repeat the command with `{head}` at its end."
    if named not in (None, head):
        raise BadInput(f"{str(named)[:7]} is not the head.", again)
    if session.trusts(pull):
        return ""
    if not named:
        pushed = pushed_at(session.github.api, pull)
        if pushed is None:
            raise BadInput("GitHub does not say when the head was pushed.", again)
        if pushed >= given.comment.created:
            raise BadInput("The head was pushed after that comment.", again)
    session.journal.add(Approval(time=session.clock(), commit=head, by=given.comment.author))
    return f"{head[:7]} is approved."


def _open(check: PullCheck) -> str:
    session = check.session
    started = propose_rollout(session, [check.pull.url])
    session.journal.add(started)
    kept = session.journal.get(Started, started.rollout)
    if not (kept and kept.upstreams == started.upstreams):
        return _open(check)  # another sync has just given that name to another rollout
    for entry in pairings(session, started, check.requests.pairs):
        session.journal.add(entry)
    return started.rollout


def _pair(check: PullCheck, given: AuthorizedCommand) -> dict[str, object]:
    session, words = check.session, given.command.words
    if not (len(words) == 1 and (address := pull_address(words[0]))):
        raise BadInput("It takes the URL of one pull request.")
    repos = session.manifest.repos
    name = next((n for n in repos if same_repository(repos[n].url, address.repo)), None)
    if not name or same_repository(address.repo, check.pull.repo):
        raise BadInput(f"That is not in a dependent of the ecosystem {session.manifest.name}.")
    paired = next((p for p in session.pulls(repos[name].url) if p.number == address.number), None)
    if not paired:
        raise BadInput(f"{name} has no open pull request {address.number}.")
    _approve(session, paired, given)
    is_fork = paired.head_repo != paired.repo
    code = f"{paired.repo}#{paired.head_sha}" if is_fork else paired.url
    for entry in pairings(session, check.rollout, {name: code}) if check.rollout else ():
        session.journal.add(entry)
    held = f"Its fork is held at {paired.head_sha[:7]} until it is paired again."
    return {"repos": (name,), "code": code, "reply": held * is_fork}
