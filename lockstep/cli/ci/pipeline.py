import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lockstep.cli.options import (
    Scope,
    accept_option,
    bumps_argument,
    echo_json,
    exit_code,
    json_option,
    only_option,
    pair_option,
    scope_options,
)
from lockstep.english import count

if TYPE_CHECKING:
    from lockstep.reverse_ci.outcome import Report

log = logging.getLogger(__name__)


@click.command()
@bumps_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["buildkite", "actions"], case_sensitive=False),
    required=True,
    help="Buildkite's steps, or a matrix for lockstep-pipeline.yml.",
)
@click.option(
    "--install",
    metavar="URL",
    help="The git URL or wheel from which steps install lockstep.  [default: the manifest's]",
)
@only_option
@pair_option
@accept_option
@click.option(
    "--baselines",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where builds keep baselines for later ones.  [default: in lockstep's cache]",
)
@click.option(
    "--round",
    "number",
    metavar="N",
    type=click.IntRange(min=1),
    default=1,
    help="Go on from what round N-1 left in lockstep-state and its jobs in lockstep-results.",
)
@click.option(
    "--last-round",
    metavar="N",
    type=click.IntRange(min=2),
    default=30,
    show_default=True,
    help="The round that gives the verdict even if more jobs are wanted.",
)
@scope_options
@json_option
def pipeline(
    scope: Scope,
    bumps: tuple[str, ...],
    form: str,
    install: str | None,
    only: tuple[str, ...],
    pairs: tuple[str, ...],
    accept: list[str],
    baselines: Path | None,
    number: int,
    last_round: int,
    as_json: bool,
) -> int:
    """Print the jobs of `lockstep test` as steps of your own CI. Needs no token.

    Each round prints the jobs that earlier results call for. The round that needs no more gives
    the verdicts on standard error, and exits as `lockstep test` does.

    \b
    Example:
      lockstep pipeline GPUCompiler=. --format buildkite |
        buildkite-agent pipeline upload --no-interpolation
    """
    from lockstep.host import paths
    from lockstep.pipeline.round import PipelineRequest, Round
    from lockstep.pipeline.steps import Actions, Buildkite
    from lockstep.reverse_ci.views import json_view, terminal
    from lockstep.reverse_ci.views.headline import headline
    from lockstep.runners import shipping

    manifest = scope.manifest().accepting(accept)
    asked = PipelineRequest(bumps=bumps, only=only, pairs=pairs)
    source = shipping.source(install or manifest.install)
    service = Actions(source) if form == "actions" else Buildkite(source, manifest.runner("local"))
    this = Round(service, number, number >= last_round, baselines or paths.cache() / "baselines")
    if number == 1:
        handover = this.begin(manifest, scope.registries(refresh=True).locations, asked)
    else:
        handover = this.resume(asked)
    steps, report = this.play(manifest, handover)

    if steps:
        options: dict[str, Iterable[object]] = {
            "format": [form],
            "install": [source],
            "manifest": [scope.manifest_name],
            "repos": [scope.repos],
            "only": only,
            "pair": pairs,
            "accept": accept,
            "baselines": [baselines],
            "round": [number + 1],
            "last-round": [last_round],
        }
        flags = [f"--{name}={each}" for name, values in options.items() for each in values if each]
        code, document = 0, service.going_on(steps, number + 1, ["pipeline", *bumps, *flags])
        for text in terminal.unconfirmed(report.findings):
            click.echo(text, err=True)
        labels = "".join(f"\n  {step['label']}" for step in steps)
        log.info("Round %d sends %s:%s", number, count(len(steps), "job"), labels)
    else:
        code = exit_code((error for _, error in report.errors), int(report.standing))
        text = terminal.terminal(report)
        document = service.ended(headline(report), text, code)
        click.echo(text, err=True)
        _summarise(report)
    if as_json:
        echo_json(json_view.as_json(report) | {"pipeline": document})
    else:
        click.echo(json.dumps(document))
    return code


def _summarise(report: "Report") -> None:
    from lockstep.render import markdown
    from lockstep.reverse_ci.views import markdown as evidence
    from lockstep.reverse_ci.views.headline import headline

    sections = [
        f"**{headline(report)}.**",
        evidence.evidence_table(report.findings),
        markdown.bullets(markdown.sentence(f"{name}: {error}") for name, error in report.errors),
        *evidence.failure_sections(report.findings),
        *evidence.measure_sections(report.findings),
    ]
    markdown.append_to_job_summary(markdown.page(sections))
