"""The one comment and the one commit status, written only when they change."""

import logging
from dataclasses import dataclass, replace
from itertools import chain

from lockstep.bot import comment
from lockstep.bot.answer import Answer
from lockstep.forge.pulls import Comment, Pull, Status
from lockstep.forge.web import Refused
from lockstep.journal.bot import Answered, Stage, key_of
from lockstep.journal.rollouts import digest
from lockstep.rollout.apply import take_lease
from lockstep.session.session import Session

log = logging.getLogger(__name__)

STATUS_CONTEXT = "lockstep"


def last_answered(session: Session, url: str) -> Answered | None:
    editions = session.journal.all(Answered, key_of(url))
    return max(editions, key=lambda each: each.edition, default=None)


@dataclass
class Publisher:
    session: Session
    pull: Pull

    def __post_init__(self) -> None:
        blank = Answered(time=0, pull=self.pull.url, edition=-1)
        self.last = last_answered(self.session, self.pull.url) or blank

    def publish(self, answer: Answer, question: str, stage: Stage) -> None:
        """`last.stage` then says whether to look again."""
        body, status = comment.body(answer), comment.status(answer)
        own = self.last.comment
        has_verdict = answer.dependents or answer.released or answer.errors or answer.error
        shown = digest(f"{body}\n{status}") if has_verdict or answer.commands or own else ""
        if shown and shown != self.last.shown:
            if not (written := self._write(body)):
                self.last = self.last.model_copy(update={"stage": "waiting"})
                return
            linked = replace(status, url=written.url)
            if has_verdict and not self._set_status(answer.pull.head_sha, linked):
                shown, stage = "", "open" if stage == "final" else stage  # left to a better token
            own = written.id
        self._note(comment=own, shown=shown, question=question, stage=stage)

    def publish_closed(self) -> None:
        if (own := self._own()) and (body := comment.closed(own.body)) != own.body:
            self.session.github.edit_comment(self.pull.repo, own.id, body)
        self._note(shown="", stage="open")

    def _set_status(self, commit: str, status: Status) -> bool:
        """False where no token may, as only one that can push does. The comment stands alone."""
        github, place = self.session.github, (self.pull.repo, commit, STATUS_CONTEXT)
        try:
            if github.status(*place) != status:
                github.set_status(*place, status.state, status.description, status.url)
        except Refused as error:
            if error.status not in (403, 404):
                raise
            log.warning("%s has no status: no token may write one there.", self.pull.url)
            return False
        return True

    def _write(self, body: str) -> Comment | None:
        """None where another sync is about to."""
        github, repo = self.session.github, self.pull.repo
        if own := self._own():
            return own if own.body == body else github.edit_comment(repo, own.id, body)
        if take_lease(self.session, f"answer {self.pull.url} after {self.last.comment}"):
            return github.comment(repo, self.pull.number, body)
        return None

    def _own(self) -> Comment | None:
        """Anyone can write the marker. The journal knows the comment under whichever token."""
        github, repo = self.session.github, self.pull.repo
        comments = github.comments(repo, self.pull.number)
        known = (each for each in comments if each.id == self.last.comment)
        marked = (each for each in comments if comment.is_marked(each.body))
        return next(chain(known, (e for e in marked if github.is_own(repo, e.author))), None)

    def _note(self, **facts: object) -> None:
        if self.last.model_copy(update=facts) == self.last:
            return
        while True:
            facts |= {"time": self.session.clock(), "edition": self.last.edition + 1}
            entry = self.last.model_copy(update=facts)
            if self.session.journal.add(entry):
                self.last = entry
                return
            # Another sync spoke meanwhile, and either may have had the last word.
            self.last = last_answered(self.session, self.pull.url) or entry
            facts = {"comment": entry.comment or self.last.comment, "shown": "", "stage": "waiting"}
