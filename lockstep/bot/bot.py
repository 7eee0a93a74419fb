"""The bot's sync. An event only says where to look; what to do follows from what is there."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic, sleep
from typing import NamedTuple

from lockstep.bot import comment
from lockstep.bot.answer import Answer
from lockstep.bot.commands import commands_in
from lockstep.bot.event import Event
from lockstep.bot.handlers import AuthorizedCommand, handle
from lockstep.bot.publish import Publisher, last_answered
from lockstep.bot.pull_check import PullCheck
from lockstep.errors import BadInput, LockstepError, Unavailable
from lockstep.forge.activity import comments_since
from lockstep.forge.address import PullAddress, pull_address, same_repository
from lockstep.forge.pulls import Pull
from lockstep.journal.bot import Answered, Handled, Joined, Stage, key_of
from lockstep.journal.rollouts import BRANCH_PREFIX
from lockstep.session.session import Session

log = logging.getLogger(__name__)

COMMAND_DAYS = 7  # how long a command waits for a sync
LONGEST_WAIT = 5 * 3600.0  # GitHub ends a job after six hours
_FIRST_POLL, _LONGEST_POLL = 2.0, 60.0


class BotResult(NamedTuple):
    url: str  # of a pull request, or of a repository that could not be read
    summary: str = ""
    state: str = "error"
    is_waiting: bool = False
    errors: tuple[LockstepError, ...] = ()


@dataclass
class Bot:
    session: Session
    _writers: dict[tuple[str, str], bool] = field(default_factory=dict)

    def repeat(self, serve: Callable[[], Iterator[BotResult]], *, wait: bool) -> list[BotResult]:
        """Each round sees new pushes and commands too, so one run can serve a whole repository."""
        latest, interval, end = dict[str, BotResult](), _FIRST_POLL, monotonic() + LONGEST_WAIT
        while True:
            found = {each.url: each for each in serve()}
            latest = {url: each for url, each in latest.items() if not each.errors} | found
            if not (wait and any(e.is_waiting for e in found.values()) and monotonic() < end):
                return list(latest.values())
            sleep(interval)
            self.session, interval = self.session.again(), min(interval * 1.5, _LONGEST_POLL)

    def at_pulls(self, addresses: Sequence[PullAddress]) -> Iterator[BotResult]:
        for pull in map(self.session.pull, addresses):
            commands = self._new_commands(pull.repo, [pull] * (pull.state == "open"))
            yield from self._guarded(pull, commands.get(pull.number, ()), afresh=True)

    def at_event(self, event: Event) -> Iterator[BotResult]:
        """The whole repository, since a concurrency group drops the events that have to wait."""
        session = self.session
        heads = tuple(e.head_sha for e in session.pulls(event.repo) if e.head_sha != event.head)
        session.journal.add(Joined(time=session.clock(), repo=event.repo, heads=heads))
        yield from self._at_repository(event.repo, event.head)

    def everywhere(self) -> Iterator[BotResult]:
        session = self.session
        urls = [each.url for each in session.manifest.repos.values()]
        urls += [each.repo for each in session.journal.all(Joined)]
        urls += [address.repo for address in self._answered()]
        for url in {url.casefold(): url for url in urls if session.forge(url).has_pulls}.values():
            try:
                yield from self._at_repository(url)
            except Unavailable as error:
                yield BotResult(url, errors=(error,))

    def _at_repository(self, repo: str, head: str | None = None) -> Iterator[BotResult]:
        session = self.session
        pulls = sorted(session.pulls(repo), key=lambda each: each.head_sha != head)
        joined = session.journal.get(Joined, key_of(repo))
        commands = self._new_commands(repo, pulls)
        for pull in pulls:
            is_new = joined and (pull.head_sha == head or pull.head_sha not in joined.heads)
            if (
                pull.number in commands
                or last_answered(session, pull.url)
                or session.journal.all(Handled, key_of(pull.url))
                or (is_new and self._is_upstream_work(pull))
            ):
                yield from self._guarded(pull, commands.get(pull.number, ()))
        numbers = {each.number for each in pulls}
        for address, last in self._answered().items():
            is_gone = same_repository(address.repo, repo) and address.number not in numbers
            if is_gone and last.stage == "waiting":
                yield from self._guarded(session.pull(address), ())

    def _answered(self) -> dict[PullAddress, Answered]:
        editions = sorted(self.session.journal.all(Answered), key=lambda each: each.edition)
        return {address: each for each in editions if (address := pull_address(each.pull))}

    def _is_upstream_work(self, pull: Pull) -> bool:
        """Not a backport, which no dependent's default branch is meant for, nor a rollout's own."""
        repos = self.session.manifest.repos.values()
        named = next((e.branch for e in repos if same_repository(e.url, pull.repo)), None)
        base = named or self.session.store.remote(pull.repo).default_branch
        return pull.base_branch == base and not pull.head_branch.startswith(BRANCH_PREFIX)

    def _new_commands(
        self, repo: str, pulls: Collection[Pull]
    ) -> dict[int, list[AuthorizedCommand]]:
        """The commands that are still to be handled, by pull request."""
        session, found = self.session, dict[int, list[AuthorizedCommand]]()
        keys = {each.number: key_of(each.url) for each in pulls}
        since = session.clock() - COMMAND_DAYS * 86400
        for number, said in comments_since(session.github.api, repo, since) if keys else ():
            for line, command in enumerate(commands_in(said.body) if number in keys else ()):
                is_handled = session.journal.has(Handled, keys[number], str(said.id), str(line))
                if not is_handled and self._can_write(repo, said.author):
                    found.setdefault(number, []).append(AuthorizedCommand(said, line, command))
        return found

    def _can_write(self, repo: str, login: str) -> bool:
        if (repo, login) not in self._writers:
            if (may := self.session.github.can_write(repo, login)) is None:
                log.warning("%s: %s is not obeyed: no token may ask who can write.", repo, login)
            self._writers[repo, login] = bool(may)
        return self._writers[repo, login]

    def _guarded(
        self, pull: Pull, commands: Sequence[AuthorizedCommand], *, afresh: bool = False
    ) -> Iterator[BotResult]:
        """One pull request's trouble does not stop the next."""
        try:
            if pull.state != "open":
                yield self._close(pull)
                return
            for given in commands:
                log.info("%s: %s, from %s", pull.url, given.command.verb, given.comment.author)
                handle(self.session, pull, given)
            yield from self._answer(PullCheck(self.session, pull), afresh=afresh)
        except LockstepError as error:
            yield BotResult(pull.url, errors=(error,))

    def _answer(self, check: PullCheck, *, afresh: bool) -> Iterator[BotResult]:
        publisher, question = Publisher(self.session, check.pull), check.question
        if (publisher.last.question, publisher.last.stage) == (question, "final") and not afresh:
            return

        def on_progress(so_far: Answer) -> None:
            has_results = any(each.spending.jobs_run for each in so_far.reports)
            if has_results or publisher.last.question != question:
                publisher.publish(so_far, question, "waiting")

        try:
            answer = check.answer(on_progress)
        except BadInput as error:  # the manifest's, which may be fixed before the next sync
            publisher.publish(replace(check.blank, error=error), question, "open")
            raise
        publisher.publish(answer, question, _stage(answer, check.pull))
        # A runner that cannot be reached is left to the next run.
        is_stuck = any(name in answer.errors for name in self.session.manifest.runners)
        yield BotResult(
            check.pull.url,
            comment.headline(answer),
            comment.status(answer).state,
            publisher.last.stage == "waiting" and not is_stuck,
            tuple(answer.errors.values()),
        )

    def _close(self, pull: Pull) -> BotResult:
        publisher = Publisher(self.session, pull)
        if publisher.last.stage == "waiting":
            PullCheck(self.session, pull).stop_jobs()
            publisher.publish_closed()
        return BotResult(pull.url, f"It is {pull.state}", "closed")


def _stage(answer: Answer, asked_about: Pull) -> Stage:
    has_jobs = (answer.is_unfinished or answer.is_bisecting) and not answer.requests.cancelled
    if has_jobs or answer.pull.head_sha != asked_about.head_sha:
        return "waiting"
    has_outage = any(isinstance(error, Unavailable) for error in answer.errors.values())
    return "open" if has_outage or answer.rollout else "final"
