"""A first manifest, from what the registry says depends on some packages."""

import json
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import yaml

from lockstep.english import count, listed, some
from lockstep.forge.address import is_url, locate
from lockstep.julia.registry.registries import Package, Registries
from lockstep.julia.release import Requirement

_SERIES_FOLLOWED = 2  # just after a breaking release, nobody admits the latest yet
_NAMED_IN_COMMENTS = 30


class DependentRepo(NamedTuple):
    """A repository, however many of its packages depend on the upstream."""

    url: str
    packages: tuple[Package, ...]

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def needs(self) -> list[Requirement]:
        return [need for each in self.packages if each.latest for need in each.latest.requires]


@dataclass(frozen=True)
class Shortlist:
    upstreams: Sequence[Package]
    chosen: Sequence[DependentRepo]
    beyond: Sequence[DependentRepo]  # the number asked for
    lapsed: Sequence[DependentRepo]

    @property
    def sentences(self) -> list[str]:
        total = len(self.chosen) + len(self.beyond) + len(self.lapsed)
        names = listed(each.name for each in self.upstreams)
        found = count(total, "repository", "repositories")
        said = [f"The registry has dependents of {names} in {found}; {len(self.chosen)} chosen."]
        if self.lapsed:
            said.append(
                f"Left out, as more than one breaking release behind: {_names(self.lapsed)}."
            )
        if self.beyond:
            said.append(
                "Those of the same owner were taken first, then those that need it outright, then "
                f"those with the most dependents. --most takes more: {_names(self.beyond)}."
            )
        return said


def select(upstreams: Sequence[Package], registries: Registries, most: int) -> Shortlist:
    uuids = {each.uuid for each in upstreams}
    homes = {_url(each).casefold() for each in upstreams if each.repo}
    by_repo: dict[str, dict[str, Package]] = {}
    for package in (each for uuid in sorted(uuids) for each in registries.dependents(uuid)):
        # A JLL is generated, and has no tests.
        if package.repo and not package.name.endswith("_jll"):
            by_repo.setdefault(_url(package).casefold(), {})[package.uuid] = package
    found = [
        DependentRepo(_url(next(iter(held.values()))), tuple(held.values()))
        for url, held in sorted(by_repo.items())
        if url not in homes
    ]
    current = [each for each in found if _keeps_up(each, upstreams)]

    def rank(dependent: DependentRepo) -> tuple[bool, bool, int]:
        owners = {url.rpartition("/")[0] for url in homes}
        users = {
            user.repo for each in dependent.packages for user in registries.dependents(each.uuid)
        }
        return (
            dependent.url.casefold().rpartition("/")[0] not in owners,
            all(need.weak for need in dependent.needs if need.uuid in uuids),
            -len(users),
        )

    ranked = sorted(current, key=rank) if len(current) > most else current
    lapsed = [each for each in found if each not in current]
    return Shortlist(upstreams, ranked[:most], ranked[most:], lapsed)


def manifest_text(
    shortlist: Shortlist, registries: Sequence[str], julia: str, control: str, install: str
) -> str:
    def comment(text: str) -> list[str]:
        return textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")

    def setting(key: str, value: str, example: str, meaning: str) -> list[str]:
        return [f"# {meaning}", f"{key}: {_scalar(value)}" if value else f"# {key}: {example}"]

    own = dict.fromkeys(_url(each) for each in shortlist.upstreams if each.repo)
    urls = [*own, *sorted((each.url for each in shortlist.chosen), key=str.casefold)]
    lines = [
        f"name: {_scalar(shortlist.upstreams[0].name.lower())}",
        f"registries: [{', '.join(map(_scalar, registries))}]",
        f"julia: [{json.dumps(julia)}]",
        "",
        *setting(
            "control",
            control,
            "https://github.com/OWNER/NAME",
            "Holds the journal of the bot and of rollouts.",
        ),
        *setting(
            "install",
            install,
            "https://github.com/OWNER/lockstep#TAG",
            "CI installs lockstep from here.",
        ),
        "",
        *(line for sentence in shortlist.sentences for line in comment(sentence)),
        "# Each is tested with Pkg.test. For GPUs and scripts, give it `url:` and `suites:`.",
        "repos:" if urls else "repos: {}",
        *(f"  {_scalar(name)}: {_scalar(url)}" for name, url in _named(urls).items()),
    ]
    return "\n".join(lines) + "\n"


def portable(location: str, folder: Path) -> str:
    """A path inside the repository means the same in every clone."""
    is_inside = not is_url(location) and Path(location).is_relative_to(folder)
    return f"./{Path(location).relative_to(folder).as_posix()}" if is_inside else location


def _keeps_up(dependent: DependentRepo, upstreams: Sequence[Package]) -> bool:
    """One that does not is most often abandoned, and would be red for ever."""
    for upstream in upstreams:
        versions = [each.version for each in upstream.releases if not each.yanked]
        recent = list(dict.fromkeys(each.series for each in versions))[-_SERIES_FOLLOWED:]
        for need in (each for each in dependent.needs if each.uuid == upstream.uuid):
            if not versions or any(v in need.compat for v in versions if v.series in recent):
                return True
    return False


def _url(package: Package) -> str:
    return locate(str(package.repo), Path())


def _named(urls: Sequence[str]) -> dict[str, str]:
    """By the end of the URL, with as much before it as tells two apart."""
    named: dict[str, str] = {}
    for url in urls:
        parts = url.split("/")
        names = ("-".join(parts[-length:]) for length in range(1, len(parts) + 1))
        named[next((name for name in names if name not in named), url)] = url
    return named


def _names(dependents: Sequence[DependentRepo]) -> str:
    return some([each.name for each in dependents], _NAMED_IN_COMMENTS)


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z/][\w/.:#@+-]*\w", text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=False)
