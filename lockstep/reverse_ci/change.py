"""What lockstep would change in one repository."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from lockstep.adapt.adaptation import Adaptation
from lockstep.ecosystem.repository import Repository
from lockstep.forge.git import Store
from lockstep.julia import bounds
from lockstep.julia.project import Project
from lockstep.plan.plan import Bound, Strategy


class EditedBound(NamedTuple):
    path: str
    dependency: str
    old: str
    new: str


@dataclass(frozen=True)
class Change:
    main: Repository
    adaptations: tuple[Adaptation, ...]
    adapted: Repository
    final: Repository  # adapted, with its bounds edited
    raised_floor: bool = False

    @classmethod
    def of(
        cls,
        store: Store,
        main: Repository,
        edits: Sequence[Bound],
        adaptations: tuple[Adaptation, ...] = (),
    ) -> Self:
        """Adapted code may have edited a bound itself; then only what is missing is added."""
        adapted = main.at(store, adaptations[-1].tree) if adaptations else main
        entries = _entries(adapted, edits, bounds.widen)
        for edit in edits:
            if edit.new and _entry(adapted, edit) == edit.compat:
                entries.setdefault(edit.path, {})[edit.dependency] = edit.new
        return cls(main, adaptations, adapted, adapted.with_bounds(store, entries))

    def with_floors(self, store: Store, tested: Sequence[Bound]) -> Self:
        entries = _entries(self.final, tested, bounds.raise_floor)
        return replace(
            self, final=self.final.with_bounds(store, entries), raised_floor=bool(entries)
        )

    @property
    def is_empty(self) -> bool:
        return self.final.tree == self.main.tree

    @property
    def has_command_code(self) -> bool:
        return any(each.is_from_command for each in self.adaptations)

    @property
    def entries(self) -> list[EditedBound]:
        """The `[compat]` entries that it changes."""
        return edited_bounds(self.main, self.final)

    @property
    def lacking(self) -> list[EditedBound]:
        """Those that the adapted code does not change by itself."""
        return edited_bounds(self.adapted, self.final)

    def touched(self, store: Store) -> list[Project]:
        """The packages whose users would get something else from a release."""
        changed = store.listing(self.main.tree).items() ^ store.listing(self.final.tree).items()
        return [
            package
            for package in self.main.packages
            if any(
                path == package.path
                or posixpath.relpath(path, package.folder or ".").startswith(("src/", "ext/"))
                for path, _ in changed
            )
        ]


def edited_bounds(before: Repository, after: Repository) -> list[EditedBound]:
    new = {project.path: project.compat for project in after.projects}
    return [
        EditedBound(project.path, name, old, new[project.path][name])
        for project in before.projects
        for name, old in project.compat.items()
        if new.get(project.path, {}).get(name, old) != old
    ]


def _entry(repo: Repository, bound: Bound) -> str | None:
    project = next((each for each in repo.projects if each.path == bound.path), None)
    return project.compat.get(bound.dependency) if project else None


def _entries(
    repo: Repository, wanted: Sequence[Bound], edit: Strategy
) -> dict[str, dict[str, str]]:
    entries: dict[str, dict[str, str]] = {}
    for bound in wanted:
        if (old := _entry(repo, bound)) and (new := edit(old, bound.version)) != old:
            entries.setdefault(bound.path, {})[bound.dependency] = new
    return entries
