"""Telling each change of state once: in the log and, where it needs a person, in one issue."""

from collections.abc import Sequence

from lockstep.forge.pulls import Issue
from lockstep.journal.rollouts import digest
from lockstep.journal.watch import Told, heartbeat
from lockstep.rollout.apply import comment_once, is_insider, take_turn
from lockstep.session.session import Context
from lockstep.watch import messages as wording
from lockstep.watch.summary import News


def untold(context: Context, news: Sequence[News]) -> list[News]:
    told = {key: state for each in context.journal.all(Told) for key, state in each.states.items()}
    return [each for each in news if told.get(each.subject) != digest(each.state)]


def note_told(context: Context, news: Sequence[News]) -> None:
    """Last of all, so that a run that dies repeats itself and loses nothing."""
    journal, now = context.journal, context.clock()
    journal.refresh()
    told = [each for each in news if not each.needs_a_person]
    try:
        told.extend(each for each in news if each.needs_a_person and _post(context, each))
    finally:
        # A token that may not comment is an error, but the schedule has run all the same.
        if states := {each.subject: digest(each.state) for each in told}:
            journal.add(Told(time=now, number=len(journal.all(Told)), states=states))
        if beat := heartbeat(journal, context.manifest, now):
            journal.add(beat)


def _post(context: Context, news: News) -> bool:
    """False where it is left to another run."""
    github, control = context.github, context.manifest.control
    if not (control and github.hosts(control.url)):
        return True
    if not (issue := _issue(context, control.url)):
        return False
    marker = wording.marker(news)
    return comment_once(
        context,
        f"tell {news.subject}",
        lambda: any(marker in each.body for each in github.comments(issue.repo, issue.number)),
        lambda: github.comment(issue.repo, issue.number, wording.comment(news)),
    )


def _issue(context: Context, repo: str) -> Issue | None:
    github = context.github
    for issue in github.issues(repo):
        if wording.ISSUE_MARKER in issue.body and is_insider(context, repo, issue.author):
            return issue
    if take_turn(context, "open the schedule's issue"):
        return github.open_issue(repo, wording.ISSUE_TITLE, wording.ISSUE_BODY)
    return None
