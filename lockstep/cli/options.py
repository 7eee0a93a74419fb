"""Options that several commands share."""

import functools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click
from click.shell_completion import CompletionItem

from lockstep.errors import BadInput, LockstepError
from lockstep.host import paths

if TYPE_CHECKING:
    from lockstep.ecosystem.manifest import Manifest
    from lockstep.julia.registry.registries import Registries
    from lockstep.session.session import Session

BAD_INPUT, UNPROVEN, INTERRUPTED = 2, 3, 130
JSON_SCHEMA = 1
DEFAULT_MANIFEST = "lockstep.yaml"

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
bumps_argument = click.argument("bumps", metavar="BUMP...", nargs=-1, required=True)
checkout_option = click.option(
    "--in",
    "folder",
    metavar="DIR",
    default=".",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The checkout.  [default: the current folder]",
)
pair_option = click.option(
    "--pair",
    "pairs",
    metavar="REPO=CODE",
    multiple=True,
    help="Adapted code for a dependent: a branch, URL#REV, a pull request or a patch file.",
)
only_option = click.option(
    "--only", metavar="REPO", multiple=True, help="Test just this repository. Repeatable."
)
retry_option = click.option("--retry", is_flag=True, help="Run again the jobs that did not pass.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the steps; change nothing.")


def _verdicts(_: click.Context, __: click.Parameter, typed: Sequence[str]) -> list[str]:
    from lockstep.judge.verdict import acceptable

    try:
        return [acceptable(name) for each in typed for name in each.split(",")]
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


accept_option = click.option(
    "--accept",
    metavar="VERDICT",
    multiple=True,
    callback=_verdicts,
    help="Show this verdict, such as already-red, and exit 0 all the same. Repeatable.",
)


class Scope(NamedTuple):
    """The ecosystem and the registries, as the command line names them."""

    manifest_name: str | None
    repos: Path | None
    registry_paths: tuple[str, ...]
    remote_only: bool = False

    @property
    def has_ecosystem(self) -> bool:
        return bool(self.manifest_name or self.repos) or Path(DEFAULT_MANIFEST).is_file()

    def manifest(self) -> "Manifest":
        from lockstep.ecosystem.manifest import manifest_of_folder, manifest_path, read_manifest

        if self.repos and self.manifest_name:
            raise BadInput("--manifest and --repos both name the ecosystem.", "Give one of them.")
        if self.repos:
            return manifest_of_folder(self.repos)
        return read_manifest(manifest_path(self.manifest_name or DEFAULT_MANIFEST))

    def registries(self, *, refresh: bool = False) -> "Registries":
        from lockstep.julia.registry.registries import Registries

        locations: Sequence[str] | None = self.registry_paths or None
        if not locations and self.has_ecosystem:
            manifest = self.manifest()
            # A manifest of external packages alone has no use for General.
            locations = manifest.registries if manifest.repos or manifest.registries else ()
        return Registries.open(locations, refresh=refresh)

    def bare_session(self, folder: Path, *, default_registries: bool = False) -> "Session":
        """For work on one checkout, with no ecosystem around it."""
        from lockstep.ecosystem.manifest import Manifest
        from lockstep.julia.registry.registries import Registries
        from lockstep.session.session import Session

        registries = (
            self.registries() if default_registries else Registries.open(self.registry_paths)
        )
        return Session(Manifest(), registries, str(folder))

    def session_or_bare(self, folder: Path, bumps: Sequence[str]) -> "Session":
        """With the ecosystem if there is one. Only a registry says where a release's source is."""
        if self.has_ecosystem:
            return self.session()
        names_release = any("=" not in bump and "@" in bump for bump in bumps)
        return self.bare_session(folder, default_registries=names_release)

    def session(self, *, refresh: bool = False) -> "Session":
        from lockstep.ecosystem.manifest import manifest_path, without_local_code
        from lockstep.session.session import Session

        manifest = without_local_code(self.manifest()) if self.remote_only else self.manifest()
        home = self.repos or manifest_path(self.manifest_name or DEFAULT_MANIFEST)
        shipped = not self.repos and not Path(self.manifest_name or DEFAULT_MANIFEST).is_file()
        name = manifest.name if shipped else str(home.resolve())
        session = Session(manifest, self.registries(refresh=refresh), name)
        if self.repos and not (session.ecosystem.uuids or session.ecosystem.problems):
            raise BadInput(
                f"No subfolder of {self.repos} is a repository with a Julia project.",
                "Name the folder that holds the clones.",
            )
        return session


def _complete_manifest(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    names = (each.stem for each in paths.shipped("manifests").glob("*.yaml"))
    shipped = [CompletionItem(name) for name in names if typed and name.startswith(typed)]
    return shipped or [CompletionItem(typed, type="file")]


def scope_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of a `Scope`, and passes them on as `scope`."""

    @click.option(
        "--manifest",
        metavar="FILE|NAME",
        shell_complete=_complete_manifest,
        help="The ecosystem. [default: lockstep.yaml]",
    )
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
    @click.option(
        "--remote-only",
        is_flag=True,
        envvar="LOCKSTEP_REMOTE_ONLY",
        help="Run nobody's code here: send local suites to GitHub Actions.",
    )
    @functools.wraps(command)
    def with_scope(
        manifest: str | None,
        repos: Path | None,
        registry: tuple[str, ...],
        remote_only: bool,
        **rest: Any,
    ) -> Any:
        return command(scope=Scope(manifest, repos, registry, remote_only), **rest)

    return with_scope


def echo_json(document: Mapping[str, Any]) -> None:
    click.echo(json.dumps({"schema": JSON_SCHEMA, **document}, indent=2, ensure_ascii=False))


def exit_code(errors: Iterable[LockstepError], otherwise: int = 0) -> int:
    """One broken repository does not stop the others, but it shows here. A break comes first."""
    codes = {BAD_INPUT if isinstance(error, BadInput) else UNPROVEN for error in errors}
    return min((codes | {otherwise}) - {0}, default=0)
