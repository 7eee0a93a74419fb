"""Carrying out steps. Each is safe to repeat, after a crash or beside another pass."""

import uuid
from collections.abc import Callable
from typing import assert_never

from lockstep.forge.pulls import Comment
from lockstep.reconcile.context import Context
from lockstep.report import pull_text
from lockstep.rollout import steps
from lockstep.rollout.entries import Opened, Registered, Started, Turn, digest

# How long another pass's write may still be on its way.
TURN_PATIENCE = 300.0


def apply(context: Context, started: Started, step: steps.Step) -> bool:
    """False where the step is left to another pass."""
    github, journal, url = context.github, context.journal, context.manifest.repos[step.repo].url
    about = {"time": context.clock(), "rollout": started.rollout, "repo": step.repo}

    def head_repo() -> str:
        opened = journal.get(Opened, started.rollout, step.repo)
        return opened.head_repo if opened else url

    match step:
        case steps.Note():
            journal.add(step.entry)
        case steps.Reserve():
            target = github.push_target(url) if github.hosts(url) else url
            journal.add(
                Opened.model_validate(about | {"head_repo": target, "changed": step.changed})
            )
        case steps.Push():
            context.store.push(head_repo(), step.branch, step.commit, expected=step.expected)
        case steps.Advance():
            context.store.push(url, step.branch, step.commit, expected=step.expected)
        case steps.OpenPull():
            text = step.text
            github.open_pull(
                url, head_repo(), started.branch, step.base, text.title, text.body, step.draft
            )
        case steps.EditPull():
            github.edit_pull(step.pull, step.text.title, step.text.body)
        case steps.SetDraft():
            github.set_draft(step.pull, step.draft)
        case steps.MergePull():
            github.merge(step.pull, step.method)
        case steps.ClosePull():
            number, body = step.pull.number, pull_text.closing_comment(step.why)
            if not comment_once(
                context,
                f"close {step.pull.url}",
                lambda: any(
                    pull_text.CLOSING in each.body for each in github.comments(url, number)
                ),
                lambda: github.comment(url, number, body),
            ):
                return False
            github.close_pull(step.pull)
        case steps.Register():
            body = pull_text.registration(step.release, started.title)
            if not comment_once(
                context,
                f"register {url} {step.release.name} {step.release.version}",
                lambda: any(
                    each.body.strip() == body for each in github.commit_comments(url, step.commit)
                ),
                lambda: github.comment_on_commit(url, step.commit, body),
            ):
                return False
            release = {"package": step.release.name, "version": str(step.release.version)}
            journal.add(Registered.model_validate(about | release | {"commit": step.commit}))
        case _:
            assert_never(step)
    return True


def comment_once(
    context: Context, what: str, is_there: Callable[[], bool], post: Callable[[], Comment]
) -> bool:
    if is_there():
        return True
    if not take_turn(context, what):
        return False
    post()
    return True


def take_turn(context: Context, what: str) -> bool:
    """Whether this pass may make a write that it has looked for and not found. A turn that
    another pass took, and that led to nothing, lapses."""
    earlier, now = context.journal.all(Turn, digest(what)), context.clock()
    if earlier and now - earlier[-1].time < TURN_PATIENCE:
        return False
    return context.journal.add(Turn(time=now, what=what, turn=len(earlier), by=uuid.uuid4().hex))
