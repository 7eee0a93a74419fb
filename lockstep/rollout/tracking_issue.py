"""The one issue that shows a rollout, edited in place."""

from lockstep.forge.pulls import Issue
from lockstep.journal.rollouts import Shown, Tracking, digest
from lockstep.rollout.apply import is_insider, take_lease
from lockstep.rollout.status import RolloutStatus
from lockstep.rollout.views import markdown
from lockstep.session.session import Session


def show(session: Session, status: RolloutStatus) -> bool:
    """Whether the issue now says what it should. Without a control repository there is none."""
    github, journal, control = session.github, session.journal, session.manifest.control
    if not (control and github.hosts(control.url)):
        return True
    name, body = status.name, markdown.tracking_body(status)
    shown = journal.all(Shown, name)
    if shown and max(shown, key=lambda each: each.edition).digest == digest(body):
        return True
    if tracking := journal.get(Tracking, name):
        issue = github.issue(tracking.repo, tracking.number)
    elif found := _find(session, control.url, name):
        issue = found
    elif not any(row.pull or not row.state.is_final for row in status.rows):
        return True  # it is over, and nobody had anything to do
    elif take_lease(session, f"track {name}"):
        issue = github.open_issue(control.url, markdown.tracking_title(status), body)
    else:
        return False
    now = session.clock()
    journal.add(
        Tracking(time=now, rollout=name, repo=issue.repo, number=issue.number, url=issue.url)
    )
    wanted = markdown.spliced(issue.body, body)
    if issue.body != wanted or (issue.open and status.ended):
        github.edit_issue(issue, wanted, issue.open and not status.ended)
    # If another sync wrote meanwhile, either text may stand: no digest fits, so the next one looks.
    if not journal.add(Shown(time=now, rollout=name, edition=len(shown), digest=digest(body))):
        journal.add(Shown(time=now, rollout=name, edition=len(journal.all(Shown, name)), digest=""))
    return True


def _find(session: Session, repo: str, name: str) -> Issue | None:
    marker = markdown.rollout_marker(name)
    marked = (each for each in session.github.issues(repo) if marker in each.body)
    return next((each for each in marked if is_insider(session, repo, each.author)), None)
