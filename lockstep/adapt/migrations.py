"""Migration files, and which of them a dependent crosses."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from lockstep import limits, yamlfile
from lockstep.adapt.adaptation import Crossing
from lockstep.errors import BadInput
from lockstep.forge.git import Store
from lockstep.host import files
from lockstep.julia.version import Version
from lockstep.yamlfile import Section, Text, Texts

FOLDER = ".lockstep/migrations"
RULES = 1_000

Expression = Annotated[Text, Field(min_length=1)]


class Replacement(Section):
    old: Expression = Field(alias="from")
    new: Expression = Field(alias="to")
    paths: Texts = ()


class RuleEntry(Section):
    rename: Replacement | None = None
    rewrite: Replacement | None = None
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
    old, new = crossing.old_version and crossing.old_version.plain, crossing.new_version.plain
    shipped = _shipped(store, crossing.name, crossing.new_tree)
    if old == new:
        # A candidate that has not changed its version yet crosses the rules that it adds.
        before = _shipped(store, crossing.name, crossing.old_tree or crossing.new_tree)
        known = [(each.version, rule) for each in before for rule in each.rules]
        found = [
            each._replace(rules=tuple(r for r in each.rules if (each.version, r) not in known))
            for each in shipped
            if each.version >= new
        ]
    else:
        found = [
            each
            for each in (
                *_held(crossing),
                *shipped,
                *_shipped(store, crossing.name, crossing.new_root),
            )
            if each.version <= new
            and (each.version > old if old else each.version.series == new.series)
        ]
    distinct = {(each.version, each.rules): each for each in found if each.rules}
    return sorted(distinct.values(), key=lambda each: each.version)


def _shipped(store: Store, package: str, tree: str | None) -> list[Migration]:
    if tree is None:
        return []
    paths = (path for path in store.listing(tree) if path.startswith(f"{FOLDER}/"))
    found = []
    for path, data in store.read(tree, (p for p in paths if p.endswith((".yaml", ".yml")))).items():
        origin = f"{package}'s {path}"
        text = files.decode(files.within(limits.TEXT_FILE_BYTES, data, origin), origin)
        found.append(_parse(text, origin))
    return found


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
