"""Migration files, and which of them a dependent crosses."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from lockstep import files, limits, yamlfile
from lockstep.adapt.adaptation import Crossing
from lockstep.errors import BadInput
from lockstep.forge.git import Store
from lockstep.julia.version import Version
from lockstep.yamlfile import Section, Text, Texts

FOLDER = ".lockstep/migrations"
RULES = 1_000

Expression = Annotated[Text, Field(min_length=1)]


class Change(Section):
    old: Expression = Field(alias="from")
    new: Expression = Field(alias="to")
    paths: Texts = ()


class RuleEntry(Section):
    rename: Change | None = None
    rewrite: Change | None = None
    drop: Expression | None = None
    paths: Texts = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(each is not None for each in (self.rename, self.rewrite, self.drop)) != 1:
            raise ValueError("a rule is one of `rename`, `rewrite` and `drop`.")
        return self

    @property
    def pattern(self) -> str:
        change = self.rename or self.rewrite
        return change.old if change else self.drop or ""


class MigrationFile(Section):
    version: Text
    rules: tuple[RuleEntry, ...] = Field(max_length=RULES)


class Migration(NamedTuple):
    origin: str  # for messages
    version: Version
    rules: tuple[RuleEntry, ...]


def crossed_migrations(store: Store, crossing: Crossing) -> list[Migration]:
    """Oldest first."""
    before = _shipped(store, crossing.old_tree)
    shipped = _shipped(store, crossing.new_tree)
    found = list(_held(crossing))
    added = []
    for path, data in [*shipped.items(), *_shipped(store, crossing.new_root).items()]:
        origin = f"{crossing.name}'s {path}"
        text = files.decode(files.within(limits.TEXT_FILE_BYTES, data, origin), origin)
        found.append(_parse(text, origin))
        if crossing.old_tree and path in shipped and path not in before:
            added.append(found[-1])
    crossed = {
        (each.version, repr(each.rules)): each
        for each in found
        if _crosses(crossing, each.version, is_added=each in added)
    }
    return sorted(crossed.values(), key=lambda each: each.version)


def _crosses(crossing: Crossing, version: Version, *, is_added: bool) -> bool:
    new = crossing.new_version.plain
    if crossing.old_version is None:
        return version.series == new.series and version <= new
    old = crossing.old_version.plain
    if old == new:
        # A candidate that has not changed its version yet crosses the files that it adds.
        return is_added and version >= old
    return old < version <= new


def _shipped(store: Store, tree: str | None) -> dict[str, bytes]:
    if tree is None:
        return {}
    paths = (path for path in store.listing(tree) if path.startswith(f"{FOLDER}/"))
    return store.read(tree, (path for path in paths if path.endswith((".yaml", ".yml"))))


def _held(crossing: Crossing) -> Iterator[Migration]:
    for number, held in enumerate(crossing.migrations, start=1):
        if isinstance(held, Path):
            yield _parse(files.read_text(held), str(held))
        else:
            origin = f"the manifest's migration {number} for {crossing.name}"
            yield _parse(json.dumps(held, ensure_ascii=False, default=str), origin)


def _parse(text: str, origin: str) -> Migration:
    content = yamlfile.parse(text, MigrationFile, origin)
    try:
        return Migration(origin, Version.parse(content.version).plain, content.rules)
    except ValueError as error:
        raise BadInput(f"{origin}: {error}.", "Give the version that made the change.") from error
