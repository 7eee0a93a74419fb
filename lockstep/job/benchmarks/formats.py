"""Reads BenchmarkTools' JSON, and github-action-benchmark's custom JSON and data.js."""

import gzip
import io
import json
import re
import statistics
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, ValidationError

from lockstep import limits
from lockstep.document import Document
from lockstep.errors import BadInput
from lockstep.host import files
from lockstep.job.benchmarks import units

FILE_BYTES = 128 * limits.MIB  # after unpacking
ROWS = 10_000  # in one run
NAME_CHARACTERS = 1_000
# Parsed, a value takes up to 80 times the room of its text.
VALUES, CONTAINERS = 10_000_000, 2_000_000
# Within these, every ratio of two values is finite.
SMALLEST, LARGEST = 1e-100, 1e100

_FORMATS = "Give BenchmarkTools' JSON, or github-action-benchmark's custom JSON or data.js."
_ASSIGNMENT = re.compile(r"\s*window\.BENCHMARK_DATA\s*=")
_RANGE = re.compile(r"(?:±|\+/?-)? *(\d{1,20}(?:\.\d+)?) *(%?)")
_BIGGER_IS_BETTER = {
    "customSmallerIsBetter": False,
    **dict.fromkeys(("customBiggerIsBetter", "pytest", "benchmarkjs"), True),
}


class Parameters(Document):
    """Those of BenchmarkTools' parameters that can move a result."""

    evals: int | None = Field(None, ge=1, le=10**18)
    evals_set: bool = False
    samples: int | None = None
    seconds: float | None = None
    overhead: float | None = None
    gctrial: bool | None = None
    gcsample: bool | None = None


class BenchmarkRow(NamedTuple):
    name: str
    value: float
    unit: str
    bigger_is_better: bool | None = None  # None where the file does not say
    parameters: Parameters | None = None
    spread: float | None = None  # within the run, on either side of the value

    def to(self, unit: str) -> "BenchmarkRow | None":
        """The same row in `unit`, if that measures the same thing."""
        if unit == self.unit:
            return self
        if (factor := units.factor(self.unit, unit)) is None:
            return None
        spread = self.spread and self.spread * factor
        return self._replace(value=self.value * factor, unit=unit, spread=spread)


class BenchmarkRun(NamedTuple):
    rows: dict[str, BenchmarkRow]
    stamp: str = ""  # its commit and date, where it comes from a data.js


Suites = dict[str, list[BenchmarkRun]]  # oldest run first; only a data.js names its suites


def bigger_is_better(*rows: BenchmarkRow) -> bool:
    """What the first row that says so says, else what the unit suggests."""
    stated = (row.bigger_is_better for row in rows if row.bigger_is_better is not None)
    return next(stated, units.is_rate(rows[0].unit))


def latest(suites: Suites) -> dict[str, BenchmarkRow]:
    """The rows of each suite's last run, by label."""
    return {label: row for label, _, row in labelled(suites)}


def labelled(suites: Suites) -> list[tuple[str, str, BenchmarkRow]]:
    """Label, suite and row for the last runs. The label is the name, unless suites share that."""
    uses = Counter(name for runs in suites.values() for name in runs[-1].rows)
    return [
        (f"{suite}: {name}" if uses[name] > 1 else name, suite, row)
        for suite, runs in suites.items()
        for name, row in runs[-1].rows.items()
    ]


def read(path: Path) -> Suites:
    data = files.read_bytes(path, FILE_BYTES)
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise BadInput(f"{path}: damaged gzip ({error}).", "Fetch it again.") from error
        files.within(FILE_BYTES, data, f"{path}, unpacked,")
    return parse(files.decode(data, str(path)), str(path))


def parse(text: str, origin: str) -> Suites:
    if not text.strip():
        raise BadInput(f"{origin} is empty.", _FORMATS)
    if text.count(",") > VALUES or text.count("[") + text.count("{") > CONTAINERS:
        raise BadInput(
            f"{origin} is past the limit of {VALUES:,} values or {CONTAINERS:,} lists and objects.",
            "Keep fewer runs, or save each trial's `median`.",
        )
    if assignment := _ASSIGNMENT.match(text):
        # Blanked, not cut, so that an error's line and column are those of the file.
        text = re.sub(r"\S", " ", assignment[0]) + text[assignment.end() :].rstrip().rstrip(";")
    try:
        suites = _suites(json.loads(text, parse_int=float), origin)
    except json.JSONDecodeError as error:
        where = f"{origin}:{error.lineno}:{error.colno}"
        raise BadInput(f"{where}: this is not JSON ({error.msg}).", _FORMATS) from error
    except RecursionError as error:
        raise BadInput(f"{origin} is nested too deeply.", _FORMATS) from error
    if not suites:
        raise BadInput(f"{origin} holds no runs.", _FORMATS)
    return suites


def _suites(document: Any, origin: str) -> Suites:
    match document:
        case {"entries": dict(entries)}:
            return {
                _tidy(suite, origin): _recorded_runs(runs, f"{origin}: suite {suite!r}")
                for suite, runs in entries.items()
                if runs != []
            }
        case [dict(), list(saved)]:
            rows = (row for each in saved for row in _saved_rows(each, (), origin))
            return {"": [_run(rows, origin)]}
        case list():
            return {"": [_run(_custom_rows(document, None, origin), origin)]}
    raise BadInput(f"{origin} is JSON, but holds no benchmark results.", _FORMATS)


def _recorded_runs(runs: Any, origin: str) -> list[BenchmarkRun]:
    if not isinstance(runs, list):
        raise BadInput(f"{origin} is not a list of runs.", _FORMATS)
    return [_recorded_run(run, f"{origin}, run {number}") for number, run in enumerate(runs, 1)]


def _recorded_run(run: Any, origin: str) -> BenchmarkRun:
    if not isinstance(run, dict) or not isinstance(run.get("benches"), list):
        raise BadInput(f"{origin} has no list of `benches`.", "Repair or remove that run.")
    commit = run["commit"].get("id") if isinstance(run.get("commit"), dict) else None
    rows = _custom_rows(run["benches"], _BIGGER_IS_BETTER.get(str(run.get("tool"))), origin)
    return _run(rows, origin, f"{commit} {run.get('date')}" if commit else "")


def _run(rows: Iterable[BenchmarkRow], origin: str, stamp: str = "") -> BenchmarkRun:
    named: dict[str, BenchmarkRow] = {}
    for row in rows:
        if row.name in named:
            raise BadInput(f"{origin}: two rows are named {row.name!r}.", "Rename one.")
        if len(named) == ROWS:
            raise BadInput(f"{origin} has more than the limit of {ROWS:,} rows.", "Split it.")
        named[row.name] = row
    if not named:
        raise BadInput(f"{origin} holds no benchmarks.", "Check that the suite ran.")
    return BenchmarkRun(named, stamp)


def _custom_rows(rows: list[Any], bigger: bool | None, origin: str) -> Iterator[BenchmarkRow]:
    for number, row in enumerate(rows, 1):
        name = row.get("name") if isinstance(row, dict) else None
        if not isinstance(name, str) or not name.strip():
            example = 'A row is like {"name": "launch", "value": 1.5, "unit": "ms"}.'
            raise BadInput(f"{origin}: row {number} has no `name`.", example)
        where = f"{origin}: row {number}, {name!r},"
        if not isinstance(unit := row.get("unit"), str):
            raise BadInput(f"{where} has no `unit`.", 'Give one, such as "ns".')
        if not isinstance(direction := row.get("biggerIsBetter", bigger), bool | None):
            raise BadInput(f"{where} has `biggerIsBetter` {direction!r}.", "Give true or false.")
        value = _number(row.get("value"), where)
        parameters = _parameters(str(row.get("extra")).partition("params=")[2].partition("\n")[0])
        spread = _spread(str(row.get("range")), value)
        yield BenchmarkRow(
            _tidy(name, origin), value, _tidy(unit, origin), direction, parameters, spread
        )


def _saved_rows(saved: Any, keys: tuple[str, ...], origin: str) -> Iterator[BenchmarkRow]:
    """What `BenchmarkTools.save` wrote, under the names that github-action-benchmark gives."""
    name = _tidy("/".join(keys), origin) or "benchmark"
    where = f"{origin}: row {name!r}"
    match saved:
        case [str(kind), dict(fields)]:
            kind = kind.removeprefix("BenchmarkTools.")
        case _:
            raise BadInput(f"{where} is not a value that BenchmarkTools saves.", _FORMATS)
    match fields.get("params"):
        case [_, stated]:
            parameters = _parameters(json.dumps(stated))
        case _:
            parameters = None
    match kind, fields:
        case "BenchmarkGroup", {"data": dict(members)}:
            for key, member in members.items():
                yield from _saved_rows(member, (*keys, key), origin)
        case "TrialEstimate", _:
            yield BenchmarkRow(name, _number(fields.get("time"), where), "ns", False, parameters)
        case "Trial", {"times": [_, *_] as samples}:
            times = [_number(sample, where) for sample in samples]
            median = statistics.median(times)
            spread = statistics.median(abs(time - median) for time in times) if times[1:] else None
            yield BenchmarkRow(name, median, "ns", False, parameters, spread)
        case _:
            remedy = "Save what `run(suite)` returns, or its `median` or `minimum`."
            raise BadInput(f"{where} is a {kind!r} with no times.", remedy)


def _number(value: Any, where: str) -> float:
    if isinstance(value, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?", value):
        value = float(value)  # shell scripts often quote it
    if not isinstance(value, float) or not (value == 0 or SMALLEST <= value <= LARGEST):
        found = "no value" if value is None else f"the value {json.dumps(value)[:40]}"
        raise BadInput(f"{where} has {found}.", "Give a finite number that is not negative.")
    return value


def _spread(text: str, value: float) -> float | None:
    if not (match := _RANGE.fullmatch(text)):
        return None
    return float(match[1]) * (value / 100 if match[2] else 1)


@lru_cache(maxsize=1024)
def _parameters(text: str) -> Parameters | None:
    try:
        return Parameters.model_validate_json(text)
    except ValidationError:  # `extra` is free text
        return None


def _tidy(text: str, origin: str) -> str:
    """One spelling for a name. It reaches terminals, so control characters are spelled out."""
    if len(text) > NAME_CHARACTERS:
        problem = f"is longer than the limit of {NAME_CHARACTERS:,} characters"
        raise BadInput(f"{origin}: {text[:40]!r}… {problem}.", "Shorten it.")
    text = unicodedata.normalize("NFC", text.strip())
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
