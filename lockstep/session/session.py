"""What a command works with."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from lockstep.ecosystem.bump import Bump, BumpReader
from lockstep.ecosystem.ecosystem import Ecosystem, observe_ecosystem
from lockstep.ecosystem.manifest import Control, Manifest
from lockstep.errors import BadInput
from lockstep.forge.address import PullAddress, same_repository
from lockstep.forge.forge import Forge, GitHubRepository, PlainGit
from lockstep.forge.git import Store
from lockstep.forge.github import GitHub
from lockstep.forge.pulls import Pull
from lockstep.host import paths
from lockstep.host.git import GitFailed
from lockstep.journal.journal import Journal
from lockstep.journal.rollouts import Approval, digest
from lockstep.julia.registry.registries import Registries

log = logging.getLogger(__name__)


@dataclass
class Session:
    """The ecosystem and the journal are read once, when first needed."""

    manifest: Manifest
    registries: Registries
    home: str  # the manifest's file or folder, which tells local journals apart
    github: GitHub = field(default_factory=GitHub.from_environment)
    polled: set[str] = field(default_factory=set, init=False)  # jobs that were found still running
    _forges: dict[str, Forge] = field(default_factory=dict, init=False)
    _histories: set[str] = field(default_factory=set, init=False)

    @cached_property
    def store(self) -> Store:
        github = self.github
        return Store(None, github.git_environment, github.push_environment, github.refs)

    @cached_property
    def ecosystem(self) -> Ecosystem:
        return observe_ecosystem(self.manifest, self.store)

    @cached_property
    def journal(self) -> Journal:
        name = digest(self.home)
        control = self.manifest.control or Control(url=str(paths.state() / f"journal-{name}.git"))
        return Journal(self.store, control.url, control.branch)

    def clock(self) -> float:
        return time.time()

    def forge(self, url: str) -> Forge:
        """The one place that decides between GitHub and plain git."""
        if url not in self._forges:
            self._forges[url] = self._open_forge(url)
        return self._forges[url]

    def _open_forge(self, url: str) -> Forge:
        return GitHubRepository(self.github, url) if self.github.hosts(url) else PlainGit(url)

    def pulls(self, repo: str) -> list[Pull]:
        """The open ones."""
        return self.forge(repo).pulls()

    def pull(self, address: PullAddress) -> Pull:
        return self.forge(address.repo).pull(address.number)

    def fetch_history(self, url: str) -> None:
        """Tried once. Without it there are no hints on an upstream's source, and no more."""
        if url in self._histories:
            return
        self._histories.add(url)
        try:
            self.store.fetch_history(url)
        except (GitFailed, BadInput) as error:
            log.warning("The source in %s cannot be had: %s", url, error.problem)

    def trusts(self, pull: Pull) -> bool:
        """A fork's code runs only once someone with write access has approved that very commit."""
        is_local = bool(pull.head_repo) and same_repository(pull.head_repo, pull.repo)
        return is_local or self.journal.has(Approval, pull.head_sha)

    def again(self) -> Self:
        """For observing again, after something was changed."""
        fresh = replace(self)
        fresh.store = self.store
        return fresh

    def within(self, ecosystem: Ecosystem) -> Self:
        """For repositories that were not read from the manifest."""
        other = replace(self, manifest=ecosystem.manifest)
        other.store, other.ecosystem, other._histories = self.store, ecosystem, self._histories
        return other

    @property
    def reader(self) -> BumpReader:
        return BumpReader(self.ecosystem, self.registries, self.store, self.pull)

    def bumps(self, specs: Sequence[str]) -> tuple[Bump, ...]:
        return self.reader.read(specs)
