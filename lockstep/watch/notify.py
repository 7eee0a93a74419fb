"""Telling each change of state once: in the log and, where it needs a person, in one issue."""

from collections.abc import Sequence

from lockstep.forge.pulls import Issue
from lockstep.journal.rollouts import digest
from lockstep.journal.watch import Notified, heartbeat
from lockstep.rollout.apply import comment_once, is_insider, take_lease
from lockstep.session.session import Session
from lockstep.watch import messages
from lockstep.watch.summary import News


def untold(session: Session, news: Sequence[News]) -> list[News]:
    told = {
        key: state for each in session.journal.all(Notified) for key, state in each.states.items()
    }
    return [each for each in news if told.get(each.subject) != digest(each.state)]


def note_told(session: Session, news: Sequence[News]) -> None:
    """Last of all, so that a run that dies repeats itself and loses nothing."""
    journal, now = session.journal, session.clock()
    journal.refresh()
    told = [each for each in news if not each.needs_a_person]
    try:
        told.extend(each for each in news if each.needs_a_person and _post(session, each))
    finally:
        # A token that may not comment is an error, but the schedule has run all the same.
        if states := {each.subject: digest(each.state) for each in told}:
            journal.add(Notified(time=now, number=len(journal.all(Notified)), states=states))
        if beat := heartbeat(journal, session.manifest, now):
            journal.add(beat)


def _post(session: Session, news: News) -> bool:
    """False where it is left to another run."""
    github, control = session.github, session.manifest.control
    if not (control and github.hosts(control.url)):
        return True
    if not (issue := _issue(session, control.url)):
        return False
    marker = messages.marker(news)
    return comment_once(
        session,
        f"tell {news.subject}",
        lambda: any(marker in each.body for each in github.comments(issue.repo, issue.number)),
        lambda: github.comment(issue.repo, issue.number, messages.comment(news)),
    )


def _issue(session: Session, repo: str) -> Issue | None:
    github = session.github
    for issue in github.issues(repo):
        if messages.ISSUE_MARKER in issue.body and is_insider(session, repo, issue.author):
            return issue
    if take_lease(session, "open the schedule's issue"):
        return github.open_issue(repo, messages.ISSUE_TITLE, messages.ISSUE_BODY)
    return None
