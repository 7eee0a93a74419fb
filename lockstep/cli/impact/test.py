import logging
from pathlib import Path

import click

from lockstep.cli.impact.released import ReleasedFlags, released_options
from lockstep.cli.options import (
    Scope,
    accept_option,
    bumps_argument,
    echo_json,
    exit_code,
    json_option,
    only_option,
    pair_option,
    retry_option,
    scope_options,
)

log = logging.getLogger(__name__)

_OUTPUT = click.Path(dir_okay=False, path_type=Path)


@click.command()
@bumps_argument
@only_option
@click.option(
    "--suite", "suites", metavar="NAME", multiple=True, help="Run just this suite. Repeatable."
)
@click.option(
    "--julia",
    "julias",
    metavar="VERSION",
    multiple=True,
    help="This Julia in place of the manifest's. Repeatable.",
)
@pair_option
@retry_option
@accept_option
@click.option("--junit", metavar="FILE", type=_OUTPUT, help="Write the test results as JUnit XML.")
@click.option(
    "--lcov",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each repository's coverage as LCOV.",
)
@click.option(
    "--kernel-diff",
    metavar="PATTERN",
    help="Show how the code changed, for kernels whose signature, place or target matches.",
)
@released_options
@scope_options
@json_option
def test(
    scope: Scope,
    bumps: tuple[str, ...],
    only: tuple[str, ...],
    suites: tuple[str, ...],
    julias: tuple[str, ...],
    pairs: tuple[str, ...],
    retry: bool,
    accept: list[str],
    junit: Path | None,
    lcov: Path | None,
    kernel_diff: str | None,
    released: ReleasedFlags | None,
    as_json: bool,
) -> int:
    """Run reverse CI: each dependent, with and without the bump. Changes nobody's code.

    Exits 0 if all pass, 1 if the bump breaks one, and 3 if that could not be shown either way.

    \b
    Example:
      lockstep test GPUCompiler=. --manifest juliagpu --only AMDGPU.jl --suite load
      lockstep test GPUCompiler=. --released --accept already-red
    """
    from lockstep.plan.plan import make_plan
    from lockstep.reverse_ci.adaptations import read_pairs
    from lockstep.reverse_ci.kernel_diffs import kernel_diffs
    from lockstep.reverse_ci.matrix import Selection
    from lockstep.reverse_ci.run import ReverseCI, RunOptions
    from lockstep.reverse_ci.views import export, json_view, kernels, terminal
    from lockstep.scheduler.results import ResultStore
    from lockstep.scheduler.scheduler import Scheduler

    if released:
        unfit = {"--suite": suites, "--pair": pairs, "--lcov": lcov, "--kernel-diff": kernel_diff}
        for option in (name for name, value in unfit.items() if value):
            raise click.UsageError(f"{option} does not go with --released.")
        return released.test(scope, bumps, only, julias, retry, accept, junit, as_json)
    session = scope.session()
    session.manifest = session.manifest.accepting(accept)
    cells = Selection.read(session.manifest, suites, julias)
    plan = make_plan(session.ecosystem, session.registries, session.reader.existing(bumps))
    repos = [session.ecosystem.repo_named(name) for name in only]
    result_store = ResultStore(session, journaled=False)
    if retry:
        result_store.retry()
    choices = RunOptions(read_pairs(session, pairs), only=repos or None, cells=cells)
    ci = ReverseCI(session, plan, result_store, choices)
    scheduler = Scheduler(session, result_store)
    told: set[str] = set()

    def tell_of_failures() -> None:
        news = [each for each in ci.report().findings if each.unconfirmed]
        for text in terminal.unconfirmed([each for each in news if each.label not in told]):
            log.info("%s", click.unstyle(text))
        told.update(each.label for each in news)

    scheduler.drive(ci.run(), wait=True, on_progress=tell_of_failures)
    diffs = kernel_diffs(ci.report().findings, kernel_diff, scheduler, result_store)
    report = ci.report(scheduler.remote.errors)
    if junit:
        export.write_junit(junit, report)
    if lcov:
        export.write_lcov(lcov, report.findings)
    if as_json:
        echo_json(json_view.as_json(report) | {"kernel_diffs": kernels.diffs_json(diffs or ())})
    else:
        click.echo(kernels.diffs_terminal(diffs) + terminal.terminal(report))
    return exit_code((error for _, error in report.errors), int(report.standing))
