"""`lockstep test --released`: its options, and the run."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from lockstep.cli.options import Scope, echo_json, exit_code
from lockstep.host import files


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
        from lockstep.ecosystem.manifest import Manifest, julia_from, without_local_code
        from lockstep.julia.registry.registries import Registries
        from lockstep.released import triage, views
        from lockstep.released.run import ReleasedCI, ReleasedOptions
        from lockstep.released.setting import released_suite, without_repositories
        from lockstep.reverse_ci.views import export
        from lockstep.scheduler.results import ResultStore
        from lockstep.scheduler.scheduler import Scheduler
        from lockstep.session.session import Session

        manifest = without_repositories(scope.manifest()) if scope.has_ecosystem else Manifest()
        manifest = without_local_code(manifest) if scope.remote_only else manifest
        manifest = manifest.accepting(accept)
        suite = released_suite(
            manifest,
            self.runner or "local",
            [julia_from(each, Path.cwd()) for each in julias],
            self.timeout,
            sandboxed=not self.no_sandbox,
            instead_of_sandbox="On a machine that you will throw away, give --no-sandbox.",
        )
        if manifest.runner(suite.runner).shares_files:
            manifest = manifest.model_copy(update={"control": None})  # so nothing is pushed
        registries = Registries.open(scope.registry_paths or manifest.registries)
        session = Session(manifest, registries, "released dependents")
        result_store = ResultStore(session, journaled=False)
        if retry:
            result_store.retry()
        options = ReleasedOptions(suite, self.transitive, only, self.skip, self.budget)
        ci = ReleasedCI(session, session.reader.existing(bumps), result_store, options)
        scheduler = Scheduler(session, result_store)
        scheduler.drive(ci.run(), wait=True)
        report = ci.report(scheduler.remote.errors)
        caps = triage.caps(session, report, ci.dependents)
        if junit:
            export.write_junit(junit, report)
        if self.html:
            files.write(self.html, views.html(report, caps))
        if self.caps:
            files.write_all({self.caps / f"{Path(n).name}.patch": p for n, p in caps.items()})
        if as_json:
            echo_json(views.as_json(report, caps))
        else:
            click.echo(views.terminal(report, caps))
        return exit_code((error for _, error in report.errors), int(report.standing))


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
    click.option("--runner", metavar="NAME", help="A runner of the manifest.  [default: local]"),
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
