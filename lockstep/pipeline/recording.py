"""The world as a pipeline's first round saw it. A job's key depends on commits and on the
registry, so a later round that saw others would not recognise the results that it is given."""

import io
import os
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from lockstep.document import Document
from lockstep.ecosystem.bump import absolute_spec
from lockstep.ecosystem.repository import origin_of
from lockstep.errors import BadInput
from lockstep.forge.address import PullAddress
from lockstep.forge.forge import Forge
from lockstep.forge.git import Store
from lockstep.forge.pulls import Pull
from lockstep.forge.ref_listing import Refs
from lockstep.host import files
from lockstep.host.git import ask_checkout
from lockstep.julia.registry import contents, locations
from lockstep.julia.registry.index import Index
from lockstep.julia.registry.registries import Registries
from lockstep.session.session import Session


class Answers(Document):
    """What git and GitHub said, by the address that was asked about."""

    refs: dict[str, Refs] = {}
    pull: dict[str, Pull] = {}
    pulls: dict[str, list[Pull]] = {}


class RecordedStore(Store):
    known: dict[str, Refs]

    def refs(self, url: str) -> Refs:
        if url not in self.known:
            self.known[url] = super().refs(url)
        return self.known[url]


class RecordedForge:
    """Asks another forge only what `answers` lacks."""

    def __init__(self, live: Forge, url: str, answers: Answers) -> None:
        self._live, self._url, self._answers = live, url, answers
        self.has_pulls = live.has_pulls

    def pulls(self) -> list[Pull]:
        if self._url not in self._answers.pulls:
            self._answers.pulls[self._url] = self._live.pulls()
        return self._answers.pulls[self._url]

    def pull(self, number: int) -> Pull:
        if (address := str(PullAddress(self._url, number))) not in self._answers.pull:
            self._answers.pull[address] = self._live.pull(number)
        return self._answers.pull[address]

    def needs_fork(self) -> bool:
        return self._live.needs_fork()

    def push_target(self) -> str:
        return self._live.push_target()


@dataclass
class RecordedSession(Session):
    """Asks each question once, and adds the answer to `answers`."""

    answers: Answers = field(default_factory=Answers)

    @cached_property
    def store(self) -> Store:
        store = RecordedStore(None, self.github.git_environment, self.github.push_environment)
        store.known = self.answers.refs
        return store

    def _open_forge(self, url: str) -> Forge:
        return RecordedForge(super()._open_forge(url), url, self.answers)

    def published(self, spec: str) -> str:
        """A bump that names a checkout, as other machines can fetch it: from its `origin`."""
        name, is_code, place = absolute_spec(spec).partition("=")
        if not (is_code and Path(place).is_dir()) or Path(place, "HEAD").is_file():
            return absolute_spec(spec)
        folders = (Path(place), *Path(place).parents)
        root = next((each for each in folders if (each / ".git").exists()), None)
        if not root:
            raise BadInput(f"Jobs cannot fetch the plain folder {place}.", f"Give {name}=URL#REV.")

        if ask_checkout(root, "-c", "core.autocrlf=input", "status", "--porcelain", "-uno"):
            raise BadInput(f"Jobs cannot fetch the changes in {root}.", "Commit and push them.")
        url, commit = origin_of(root), ask_checkout(root, "rev-parse", "HEAD")
        # CI services check out a bare commit, and dependents' branches are paired by name.
        named = (os.environ.get(each) for each in ("GITHUB_HEAD_REF", "BUILDKITE_BRANCH"))
        head = next(filter(None, named), ask_checkout(root, "branch", "--show-current"))
        branch = head.rpartition(":")[2]
        if branch in ("", self.store.remote(url).default_branch) or "#" in branch:
            return f"{name}={url}#{commit}"
        self.answers.refs[url][0][f"refs/heads/{branch}"] = commit
        return f"{name}={url}#{branch}"


def copy_registries(named: Sequence[str], folder: Path) -> dict[str, str]:
    """For each registry's location, the name of its copy."""
    copies = {}
    for number, each in enumerate(named):
        location, source = locations.locate(each, refresh=False)
        copies[location] = f"registry-{number}.tar.gz"
        data = _packed(contents.read(source)) if source.is_dir() else source.read_bytes()
        files.write(folder / copies[location], data)
    return copies


def open_registries(copies: Mapping[str, str], folder: Path) -> Registries:
    """Under their own locations, which is where jobs will look for them."""
    return Registries({location: Index(folder / name) for location, name in copies.items()})


def _packed(tomls: Mapping[str, bytes]) -> bytes:
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=3) as archive:
        for name, data in tomls.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()
