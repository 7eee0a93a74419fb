"""`lockstep test --released`: its options, and the run."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from lockstep.cli.options import Scope, echo_json, exit_code
from lockstep.errors import BadInput, Unavailable, did_you_mean
from lockstep.host import files

if TYPE_CHECKING:
    from lockstep.ecosystem.manifest import Manifest, Suite

_TIMEOUT = 1800.0


class ReleasedFlags(NamedTuple):
    transitive: bool
    skip: tuple[str, ...]
    budget: float | None
    timeout: float | None
    runner: str | None
    no_sandbox: bool
    html: Path | None
    caps: Path | None

    def test(
        self,
        scope: Scope,
        bumps: Sequence[str],
        only: Sequence[str],
        julias: Sequence[str],
        retry: bool,
        accept: Sequence[str],
        junit: Path | None,
        as_json: bool,
    ) -> int:
        from lockstep.ecosystem.manifest import Manifest
        from lockstep.julia.registry.registries import Registries
        from lockstep.released import triage, views
        from lockstep.released.run import ReleasedCI, ReleasedOptions
        from lockstep.reverse_ci.views import export
        from lockstep.scheduler.results import ResultStore
        from lockstep.scheduler.scheduler import Scheduler
        from lockstep.session.session import Session

        # A manifest lends its registries, runners and rules. Its repositories play no part.
        manifest = scope.manifest() if scope.has_ecosystem else Manifest()
        unused: dict[str, object] = {"repos": {}, "adapter": None, "control": None}
        manifest = manifest.accepting(accept).model_copy(update=unused)
        suite = self._suite(manifest, julias, scope.remote_only)
        registries = Registries.open(scope.registry_paths or manifest.registries)
        session = Session(manifest, registries, "released dependents")
        result_store = ResultStore(session, journaled=False, retry=retry)
        options = ReleasedOptions(suite, self.transitive, only, self.skip, self.budget)
        ci = ReleasedCI(session, session.reader.existing(bumps), result_store, options)
        scheduler = Scheduler(session, result_store)
        scheduler.drive(ci.run(), wait=True)
        report = ci.report(scheduler.remote.errors)
        caps = triage.caps(session, report, ci.dependents)
        if junit:
            export.write_junit(junit, report.findings)
        if self.html:
            files.write(self.html, views.html(report, caps))
        if self.caps:
            files.write_all({self.caps / f"{Path(n).name}.patch": p for n, p in caps.items()})
        if as_json:
            echo_json(views.as_json(report, caps))
        else:
            click.echo(views.terminal(report, caps))
        return exit_code((error for _, error in report.errors), int(report.standing))

    def _suite(self, manifest: "Manifest", julias: Sequence[str], remote_only: bool) -> "Suite":
        from lockstep.ecosystem.manifest import Suite, julia_from
        from lockstep.host import sandbox
        from lockstep.julia.toolchain import default_julia

        name, known = self.runner or "local", ["local", *manifest.runners]
        if name not in known:
            raise BadInput(f"The manifest has no runner {name}.", did_you_mean(name, known))
        if remote_only or not manifest.runner(name).shares_files:
            raise BadInput("--released runs only on this machine or on a `slurm` runner.")
        if len(julias) > 1:
            raise BadInput("--released takes one --julia.", "Run it once for each.")
        if manifest.runner(name).is_local and not self.no_sandbox:
            try:
                sandbox.require("On a machine that you will throw away, give --no-sandbox.")
            except Unavailable as error:
                raise BadInput(error.problem, error.remedy) from error
        julia = [julia_from(each, Path.cwd()) for each in julias] or manifest.julia[-1:]
        return Suite(
            julia=tuple(julia) or (default_julia(),),
            runner=name,
            timeout=self.timeout or _TIMEOUT,
            sandbox=not self.no_sandbox,
        )


def _seconds(_: click.Context, __: click.Parameter, typed: str | None) -> float | None:
    from lockstep.yamlfile import duration

    try:
        return None if typed is None else duration(typed)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


_OPTIONS = [
    click.option(
        "--released",
        is_flag=True,
        help="Test the latest release of every dependent in the registries, in a sandbox. "
        "The next eight options go with it.",
    ),
    click.option("--transitive", is_flag=True, help="Indirect dependents too."),
    click.option("--skip", metavar="PACKAGE", multiple=True, help="Leave it untested. Repeatable."),
    click.option("--budget", metavar="TIME", callback=_seconds, help="Stop after this, as in 30m."),
    click.option(
        "--timeout", metavar="TIME", callback=_seconds, help="For each job.  [default: 30m]"
    ),
    click.option("--runner", metavar="NAME", help="A `slurm` or `local` runner of the manifest."),
    click.option("--no-sandbox", is_flag=True, help="Run strangers' code as you."),
    click.option(
        "--html",
        metavar="FILE",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write the report as one page.",
    ),
    click.option(
        "--caps",
        metavar="DIR",
        type=click.Path(file_okay=False, path_type=Path),
        help="Write registry patches that keep the bump from the releases that it breaks.",
    ),
]


def released_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options of `ReleasedFlags`, and passes them on as `released`, or else None."""

    @functools.wraps(command)
    def with_flags(released: bool, **given: Any) -> Any:
        flags = ReleasedFlags(*map(given.pop, ReleasedFlags._fields))
        for name in (name for name, value in flags._asdict().items() if value and not released):
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --released.")
        return command(released=flags if released else None, **given)

    for option in reversed(_OPTIONS):
        with_flags = option(with_flags)
    return with_flags
