"""Which tests ran, testset by testset, in a form that two runs of one suite share."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from lockstep.job.document import Ran
from lockstep.job.events import Events, damaged
from lockstep.job.evidence.normalize import Normalizer

_NAME_CHARACTERS = 200
# A loop names its testsets by sizes, seeds and indices. The width of a type is none of those.
_NUMBER = r"-?(?:0x[0-9a-f]+|\d+(?:\.\d+)*(?:[ef]-?\d+)?)"
_NUMBERS = re.compile(rf"((?:Int|Float|ComplexF)\d+)|{_NUMBER}(?:[,;x ]+{_NUMBER})*")


def what_ran(
    processes: Iterable[Events], normalizer: Normalizer, *, with_handed_back: bool
) -> tuple[Ran, ...]:
    """`with_handed_back` adds the testsets that came from processes which nobody observed."""
    try:
        return merged(
            each for events in processes for each in _read(events, normalizer, with_handed_back)
        )
    except (ValueError, KeyError):
        raise damaged() from None


def merged(testsets: Iterable[Ran], depth: int | None = None) -> tuple[Ran, ...]:
    """One for each path, which is first cut to `depth`."""
    lines: dict[tuple[str, ...], defaultdict[str, set[int]]] = {}
    passed, skipped = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for each in testsets:
        path = each.testset[:depth]
        by_file = lines.setdefault(path, defaultdict(set))
        for file, numbers in each.lines.items():
            by_file[file].update(numbers)
        passed[path] += each.passed
        skipped[path] += each.skipped
    return tuple(
        Ran(
            testset=path,
            lines={file: tuple(sorted(numbers)) for file, numbers in sorted(by_file.items())},
            passed=passed[path],
            skipped=skipped[path],
        )
        for path, by_file in sorted(lines.items())
    )


def without_numbers(name: str) -> str:
    return _NUMBERS.sub(lambda found: found[1] or "#", name)


def _read(events: Events, normalizer: Normalizer, with_handed_back: bool) -> Iterator[Ran]:
    text = functools.cache(lambda raw: normalizer.text(raw, _NAME_CHARACTERS))
    title = functools.cache(lambda raw: without_numbers(text(raw)))
    paths = {number: tuple(map(title, names)) for number, *names in [["0"], *events["testset"]]}
    for number, file, line in events["line"]:
        yield Ran(testset=paths[number], lines={text(file): (int(line),)})
    for number, passed, skipped in events["tally"]:
        yield Ran(testset=paths[number], passed=int(passed), skipped=int(skipped))
    for passed, *names in events["handed back"] if with_handed_back else ():
        yield Ran(testset=tuple(map(title, names)), passed=int(passed))
