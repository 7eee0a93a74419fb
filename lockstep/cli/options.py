"""Options that several commands share."""

import functools
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from lockstep.errors import BadInput

if TYPE_CHECKING:
    from lockstep.julia.registry import Registries
    from lockstep.plan.manifest import Manifest

JSON_SCHEMA = 1
DEFAULT_MANIFEST = "lockstep.yaml"

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
bumps_argument = click.argument("bumps", metavar="BUMP...", nargs=-1, required=True)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the steps; change nothing.")


class Scope(NamedTuple):
    """The ecosystem and the registries, as the command line names them."""

    manifest_name: str | None
    repos: Path | None
    registry_paths: tuple[str, ...]

    @property
    def has_ecosystem(self) -> bool:
        return bool(self.manifest_name or self.repos) or Path(DEFAULT_MANIFEST).is_file()

    def manifest(self) -> "Manifest":
        from lockstep.plan.manifest import manifest_of_folder, manifest_path, read_manifest

        if self.repos and self.manifest_name:
            raise BadInput("--manifest and --repos both name the ecosystem.", "Give one of them.")
        if self.repos:
            return manifest_of_folder(self.repos)
        return read_manifest(manifest_path(self.manifest_name or DEFAULT_MANIFEST))

    def registries(self) -> "Registries":
        from lockstep.julia.registry import Registries

        if self.registry_paths:
            return Registries.open(self.registry_paths)
        return Registries.open(self.manifest().registries if self.has_ecosystem else None)


def scope_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --manifest, --repos and --registry, and passes them on as `scope`."""

    @click.option("--manifest", metavar="FILE|NAME", help="The ecosystem. [default: lockstep.yaml]")
    @click.option(
        "--repos",
        metavar="DIR",
        type=click.Path(path_type=Path),
        help="The ecosystem, as a folder of repositories.",
    )
    @click.option(
        "--registry",
        metavar="PATH",
        multiple=True,
        help="A registry: a folder, a tarball or Pkg's stub. Repeatable.",
    )
    @functools.wraps(command)
    def with_scope(
        manifest: str | None, repos: Path | None, registry: tuple[str, ...], **rest: Any
    ) -> Any:
        return command(scope=Scope(manifest, repos, registry), **rest)

    return with_scope


def echo_json(document: Mapping[str, Any]) -> None:
    click.echo(json.dumps({"schema": JSON_SCHEMA, **document}, indent=2, ensure_ascii=False))
