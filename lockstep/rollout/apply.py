"""Carrying out steps. Each is safe to repeat, after a crash or beside another sync."""

import uuid
from collections.abc import Callable
from typing import assert_never

from lockstep.forge import protection
from lockstep.forge.git import PushRejected
from lockstep.forge.pulls import Comment
from lockstep.forge.registrator import requested_folder
from lockstep.forge.web import Refused
from lockstep.journal.rollouts import Closed, Lease, Opened, Registered, Started, digest
from lockstep.rollout import gate, steps
from lockstep.rollout.observe.facts import read_facts
from lockstep.rollout.views import markdown
from lockstep.session.session import Session

# How long another sync's write may still be on its way.
LEASE_SECONDS = 300.0


def apply(session: Session, started: Started, step: steps.Step) -> bool:
    """False where the step is left to a later round, or to another sync."""
    github, journal, url = session.github, session.journal, session.manifest.repos[step.repo].url
    stamp = started.stamp(step.repo, session.clock())
    opened = journal.get(Opened, started.rollout, step.repo)
    head_repo = opened.head_repo if opened else url

    match step:
        case steps.Note():
            journal.add(step.entry)
        case steps.Reserve():
            target = session.forge(url).push_target()
            journal.add(Opened(**stamp, head_repo=target, changed=step.changed))
        case steps.Push():
            ref = f"refs/heads/{step.branch}"
            if any(session.store.refs(pin.url)[0].get(ref) != pin.rev for pin in step.after):
                return False
            session.store.push(head_repo, step.branch, step.commit, expected=step.expected)
        case steps.Advance():
            _require_open_gate(session, step)
            session.store.push(url, step.intent.branch, step.commit, expected=step.intent.base)
        case steps.OpenPull():
            title, body = step.text.title, step.text.body
            github.open_pull(url, head_repo, step.branch, step.base, title, body, step.draft)
        case steps.EditPull():
            github.edit_pull(step.pull, step.text.title, step.text.body)
        case steps.SetDraft():
            github.set_draft(step.pull, step.draft)
        case steps.MergePull():
            _merge(session, step)
        case steps.Dequeue():
            protection.dequeue(github.api, step.pull)
        case steps.ClosePull():
            if not _say_why(session, step):
                return False
            github.close_pull(step.pull)
            journal.add(Closed(**stamp, number=step.pull.number))
        case steps.Register():
            if not _ask_registrator(session, started, url, step):
                return False
            name, version = step.release.name, str(step.release.version)
            earlier = journal.all(Registered, started.rollout, step.repo)
            edition, commit = sum(each.package == name for each in earlier), step.intent.head
            journal.add(
                Registered(**stamp, package=name, version=version, commit=commit, edition=edition)
            )
        case _:
            assert_never(step)
    return True


def _require_open_gate(
    session: Session, step: steps.MergePull | steps.Advance | steps.Register
) -> None:
    """Something has changed if it refuses now, so the sync observes again, as after a lost push."""
    if refusal := gate.refusal(read_facts(session, step.repo, step.intent)):
        raise PushRejected(refusal.reason, refusal.next or "Run again.")


def _merge(session: Session, step: steps.MergePull) -> None:
    _require_open_gate(session, step)
    try:
        if step.method:
            session.github.merge(step.pull, step.method)
        else:
            protection.enqueue(session.github.api, step.pull)
    except Refused as refusal:
        now = session.github.pull(step.pull.repo, step.pull.number)
        if (now.state, now.head_sha) != ("open", step.pull.head_sha):
            raise PushRejected(f"{now.url} moved before it was merged.", "Run again.") from refusal
        raise Refused(refusal.status, refusal.problem, f"Merge {now.url} by hand.") from refusal


def _say_why(session: Session, step: steps.ClosePull) -> bool:
    github, repo, number = session.github, step.pull.repo, step.pull.number
    return comment_once(
        session,
        f"close {step.pull.url}",
        lambda: any(markdown.CLOSING in each.body for each in github.comments(repo, number)),
        lambda: github.comment(repo, number, markdown.closing_comment(step.why)),
    )


def _ask_registrator(session: Session, started: Started, url: str, step: steps.Register) -> bool:
    github, commit, release = session.github, step.intent.head, step.release

    def is_asked() -> bool:
        comments = github.commit_comments(url, commit)
        requests = (each for each in comments if requested_folder(each) == release.folder)
        return any(is_insider(session, url, each.author) for each in requests)

    def ask() -> Comment:
        _require_open_gate(session, step)
        body = markdown.registration(release, started.title)
        return github.comment_on_commit(url, commit, body, github.registrant(url))

    # A lease for each commit: one that the gate refused must not hold up the next.
    return comment_once(session, f"register {url} {release.name} {commit}", is_asked, ask)


def is_insider(session: Session, repo: str, author: str) -> bool:
    """Anyone can write what lockstep would. It counts from lockstep, or with write access."""
    return session.github.is_own(repo, author) or bool(session.github.can_write(repo, author))


def comment_once(
    session: Session, what: str, is_there: Callable[[], bool], post: Callable[[], Comment]
) -> bool:
    if is_there():
        return True
    if not take_lease(session, what):
        return False
    post()
    return True


def take_lease(session: Session, what: str) -> bool:
    """A lock in the journal, so that two syncs cannot both make a write that neither has found.
    It lapses, since the sync that holds it may have died."""
    earlier, now = session.journal.all(Lease, digest(what)), session.clock()
    if earlier and now - earlier[-1].time < LEASE_SECONDS:
        return False
    return session.journal.add(Lease(time=now, what=what, turn=len(earlier), by=uuid.uuid4().hex))
