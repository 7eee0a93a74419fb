"""The bot's pass. An event only says where to look; what to do follows from what is there."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from time import monotonic, sleep
from typing import NamedTuple

from lockstep.errors import LockstepError, Unavailable
from lockstep.forge.activity import comments_since
from lockstep.forge.address import PullAddress, pull_address, same_repository
from lockstep.forge.event import Event
from lockstep.forge.pulls import Pull
from lockstep.reconcile.context import Context
from lockstep.reconcile.obey import Order, obey
from lockstep.reconcile.offers import depends_on
from lockstep.reconcile.review import SKIP_TESTS, Review
from lockstep.reconcile.speak import Speaker, last_answered
from lockstep.report import comment
from lockstep.rollout.commands import commands_in
from lockstep.rollout.conversation import Answered, Handled, Joined, key_of
from lockstep.rollout.entries import BRANCH_PREFIX, digest

log = logging.getLogger(__name__)

COMMAND_DAYS = 7  # how long a command waits for a pass
LONGEST_WAIT = 5 * 3600.0  # GitHub ends a job after six hours
_FIRST_POLL, _LONGEST_POLL = 2.0, 60.0


class Looked(NamedTuple):
    url: str  # of a pull request, or of a repository that could not be read
    summary: str = ""
    state: str = "error"
    is_waiting: bool = False
    errors: tuple[LockstepError, ...] = ()


@dataclass
class Bot:
    context: Context
    _writers: dict[tuple[str, str], bool] = field(default_factory=dict)

    def repeat(self, look: Callable[[], Iterator[Looked]], *, wait: bool) -> list[Looked]:
        """Each round sees new pushes and commands too, so one run can serve a whole repository."""
        latest, interval, end = dict[str, Looked](), _FIRST_POLL, monotonic() + LONGEST_WAIT
        while True:
            found = {each.url: each for each in look()}
            latest = {url: each for url, each in latest.items() if not each.errors} | found
            if not (wait and any(e.is_waiting for e in found.values()) and monotonic() < end):
                return list(latest.values())
            sleep(interval)
            self.context, interval = self.context.again(), min(interval * 1.5, _LONGEST_POLL)

    def at_pulls(self, addresses: Sequence[PullAddress]) -> Iterator[Looked]:
        for pull in map(self.context.pull, addresses):
            orders = self._orders(pull.repo, [pull] * (pull.state == "open"))
            yield from self._guarded(pull, orders.get(pull.number, ()), afresh=True)

    def at_event(self, event: Event) -> Iterator[Looked]:
        """The whole repository, since a concurrency group drops the events that have to wait."""
        context = self.context
        heads = tuple(e.head_sha for e in context.pulls(event.repo) if e.head_sha != event.head)
        context.journal.add(Joined(time=context.clock(), repo=event.repo, heads=heads))
        yield from self._at_repository(event.repo, event.head)

    def everywhere(self) -> Iterator[Looked]:
        context = self.context
        urls = [each.url for each in context.manifest.repos.values()]
        urls += [each.repo for each in context.journal.all(Joined)]
        urls += [address.repo for address in self._answered()]
        for url in filter(context.github.hosts, {url.casefold(): url for url in urls}.values()):
            try:
                yield from self._at_repository(url)
            except Unavailable as error:
                yield Looked(url, errors=(error,))

    def _at_repository(self, repo: str, head: str | None = None) -> Iterator[Looked]:
        context = self.context
        pulls = sorted(context.pulls(repo), key=lambda each: each.head_sha != head)
        joined, orders = context.journal.get(Joined, key_of(repo)), self._orders(repo, pulls)
        for pull in pulls:
            is_new = joined and (pull.head_sha == head or pull.head_sha not in joined.heads)
            if (
                pull.number in orders
                or last_answered(context, pull.url)
                or context.journal.all(Handled, key_of(pull.url))
                or (is_new and self._is_upstream_work(pull))
            ):
                yield from self._guarded(pull, orders.get(pull.number, ()))
        numbers = {each.number for each in pulls}
        for address, last in self._answered().items():
            is_gone = same_repository(address.repo, repo) and address.number not in numbers
            if is_gone and last.is_waiting:
                yield from self._guarded(context.pull(address), ())

    def _answered(self) -> dict[PullAddress, Answered]:
        editions = sorted(self.context.journal.all(Answered), key=lambda each: each.edition)
        return {address: each for each in editions if (address := pull_address(each.pull))}

    def _is_upstream_work(self, pull: Pull) -> bool:
        """Not a backport, which no dependent's default branch is meant for, nor a rollout's own."""
        repos = self.context.manifest.repos.values()
        named = next((e.branch for e in repos if same_repository(e.url, pull.repo)), None)
        base = named or self.context.store.remote(pull.repo).default_branch
        return pull.base_branch == base and not pull.head_branch.startswith(BRANCH_PREFIX)

    def _orders(self, repo: str, pulls: Collection[Pull]) -> dict[int, list[Order]]:
        """The commands that are still to be handled, by pull request."""
        context, found = self.context, dict[int, list[Order]]()
        keys = {each.number: key_of(each.url) for each in pulls}
        since = context.clock() - COMMAND_DAYS * 86400
        for number, said in comments_since(context.github.api, repo, since) if keys else ():
            for line, command in enumerate(commands_in(said.body) if number in keys else ()):
                is_handled = context.journal.has(Handled, keys[number], str(said.id), str(line))
                if not is_handled and self._can_write(repo, said.author):
                    found.setdefault(number, []).append(Order(said, line, command))
        return found

    def _can_write(self, repo: str, login: str) -> bool:
        if (repo, login) not in self._writers:
            self._writers[repo, login] = self.context.github.can_write(repo, login)
        return self._writers[repo, login]

    def _guarded(
        self, pull: Pull, orders: Sequence[Order], *, afresh: bool = False
    ) -> Iterator[Looked]:
        """One pull request's trouble does not stop the next."""
        try:
            if pull.state != "open":
                yield self._close(pull)
                return
            for order in orders:
                log.info("%s: %s, from %s", pull.url, order.command.verb, order.comment.author)
                obey(self.context, pull, order)
            yield from self._look(Review(self.context, pull), afresh=afresh)
        except LockstepError as error:
            yield Looked(pull.url, errors=(error,))

    def _look(self, review: Review, *, afresh: bool) -> Iterator[Looked]:
        speaker, question = Speaker(self.context, review.pull), self._question(review)
        if speaker.last.settled == question and not afresh:
            return
        answer = review.answer(on_progress=speaker.say)
        is_busy = (answer.is_unfinished or answer.is_bisecting) and not answer.wishes.cancelled
        is_busy = is_busy or answer.pull.head_sha != review.pull.head_sha
        has_outage = any(isinstance(error, Unavailable) for error in answer.errors.values())
        is_final = not (is_busy or has_outage or answer.rollout)
        speaker.say(answer, settled=question * is_final, is_waiting=is_busy)
        # A runner that cannot be reached is left to the next run.
        is_waiting = speaker.last.is_waiting and not any(
            name in answer.errors for name in self.context.manifest.runners
        )
        status = comment.status(answer)
        errors = tuple(answer.errors.values())
        yield Looked(review.pull.url, comment.headline(answer), status.state, is_waiting, errors)

    def _question(self, review: Review) -> str:
        """All that calls for a new answer when it changes."""
        pull, pairs = review.pull, map(pull_address, review.wishes.pairs.values())
        declared = [
            address
            for address in depends_on(pull.body)
            if any(
                same_repository(address.repo, e.url) for e in self.context.manifest.repos.values()
            )
        ]
        paired = [
            (each.head_sha, self.context.trusts(each))
            for address in [*declared, *filter(None, pairs)]
            for each in self.context.pulls(address.repo)
            if each.number == address.number
        ]
        branches = [
            repo.remote.branches.get(pull.head_branch)
            for repo in self.context.ecosystem.repos.values()
            if repo.remote and pull.head_branch != repo.remote.default_branch
        ]
        asked = pull.draft, SKIP_TESTS in pull.title.lower(), len(review.commands)
        commits = pull.head_sha, review.tested.head_sha, self.context.trusts(pull)
        return digest(repr((commits, asked, paired, list(filter(None, branches)))))

    def _close(self, pull: Pull) -> Looked:
        speaker = Speaker(self.context, pull)
        if speaker.last.is_waiting:
            Review(self.context, pull).stop_jobs()
            speaker.say_closed()
        return Looked(pull.url, f"It is {pull.state}", "closed")
