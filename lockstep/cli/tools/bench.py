from pathlib import Path

import click

from lockstep.cli.options import echo_json, json_option
from lockstep.errors import BadInput, did_you_mean

_FILE = click.Path(path_type=Path)


@click.group()
def bench() -> None:
    """Tell real changes in benchmark results from noise.

    \b
    Example:
      lockstep bench compare results.json --history data.js
    """


@bench.command()
@click.argument("new", type=_FILE)
@click.option("--history", metavar="FILE", type=_FILE, help="Earlier runs: a data.js.")
@click.option("--baseline", metavar="FILE", type=_FILE, help="One earlier run.")
@click.option("--suite", metavar="NAME", help="The suite to use, where a data.js has several.")
@click.option("--all", "full", is_flag=True, help="Show every row, not only the changes.")
@click.option("--fail-on-slower", is_flag=True, help="Exit 1 if any benchmark is slower.")
@json_option
def compare(
    new: Path,
    history: Path | None,
    baseline: Path | None,
    suite: str | None,
    full: bool,
    fail_on_slower: bool,
    as_json: bool,
) -> int:
    """Judge each benchmark in NEW as slower, faster, same or unknown.

    Files are BenchmarkTools' JSON, or github-action-benchmark's custom JSON or data.js, plain or
    gzipped. Where NEW or the baseline is a data.js, its last run is used.

    \b
    Examples:
      lockstep bench compare results.json --history gh-pages/bench/data.js
      lockstep bench compare results.json --baseline main.json --fail-on-slower
    """
    from lockstep.job.benchmarks.formats import latest, read
    from lockstep.judge.benchmarks import compare_runs
    from lockstep.judge.history import compare_history
    from lockstep.reverse_ci.views.benchmarks import terminal

    earlier = history or baseline
    if earlier is None or (history and baseline):
        raise BadInput("Say what to compare with.", "Give one of --history and --baseline.")
    after, before = read(new), read(earlier)
    if suite is not None:
        known = sorted((before.keys() | after.keys()) - {""})
        if suite not in known:
            remedy = did_you_mean(suite, known) or f"They have: {', '.join(known) or 'none'}."
            raise BadInput(f"Neither {new} nor {earlier} has a suite {suite!r}.", remedy)
        after, before = (
            {suite: each[suite]} if suite in each else each for each in (after, before)
        )

    if history:
        comparisons = compare_history(before, after)
    else:
        comparisons = compare_runs(latest(before), latest(after))
    if as_json:
        echo_json({"benchmarks": [each.model_dump() for each in comparisons]})
    else:
        click.echo(terminal(comparisons, full=full))
    return int(fail_on_slower and any(each.verdict == "slower" for each in comparisons))
