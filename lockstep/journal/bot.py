"""The journal's entries about the bot, and what the commands so far add up to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from lockstep.journal.journal import Entry
from lockstep.journal.rollouts import digest

Stage = Literal["waiting", "open", "final"]  # for jobs; to be looked at by later syncs; done with


def key_of(url: str) -> str:
    return digest(url.casefold())


class Joined(Entry):
    """The bot's first run in a repository. What was open then is left alone until it moves."""

    folder = "joined"
    repo: str  # a URL
    heads: tuple[str, ...]

    @property
    def key(self) -> tuple[str, ...]:
        return (key_of(self.repo),)


class Handled(Entry):
    """A command of someone with write access."""

    folder = "commands"
    pull: str  # a URL
    comment: int
    line: int
    by: str
    verb: str
    commit: str  # the head that it applies to
    reply: str = ""
    refused: bool = False
    repos: tuple[str, ...] = ()
    released: bool = False  # `test --released`
    code: str = ""  # what `pair` named
    rollout: str = ""  # what `open` started

    @property
    def key(self) -> tuple[str, ...]:
        return key_of(self.pull), str(self.comment), str(self.line)


class Answered(Entry):
    """What a pull request was last made to show, so that a quiet sync need not read it."""

    folder = "answers"
    pull: str
    edition: int
    comment: int | None = None
    shown: str = ""  # a digest
    question: str = ""  # a digest of the commit, the commands and the pairs
    # A final answer stands until the question changes. Otherwise every commit to a dependent would
    # buy GPU time for every open pull request.
    stage: Stage = "open"

    @property
    def key(self) -> tuple[str, ...]:
        return key_of(self.pull), str(self.edition)


@dataclass(frozen=True)
class BotRequests:
    """Pairs and the rollout last; the rest is about one commit."""

    everything: bool = False  # `test` with no names
    named: frozenset[str] = frozenset()
    released: bool = False
    bisect: bool = False
    cancelled: bool = False
    pairs: Mapping[str, str] = field(default_factory=dict)
    rollout: str = ""


def requests_for(commit: str, commands: Iterable[Handled]) -> BotRequests:
    requests = BotRequests()
    for each in (each for each in commands if not each.refused):
        if each.verb == "pair":
            requests = replace(requests, pairs={**requests.pairs, each.repos[0]: each.code})
        requests = replace(requests, rollout=each.rollout or requests.rollout)
        if each.commit != commit or each.verb == "help":
            continue
        requests = replace(requests, cancelled=each.verb == "cancel")
        if each.released:
            requests = replace(requests, released=True)
        elif each.verb == "test":
            everything = requests.everything or not each.repos
            requests = replace(
                requests, everything=everything, named=requests.named | set(each.repos)
            )
        elif each.verb in ("bisect", "cancel"):
            requests = replace(requests, bisect=each.verb == "bisect")
    return requests
