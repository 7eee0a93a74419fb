"""What a reviewer needs to know of adapted code, and what is left to adapt."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from lockstep.adapt.adaptation import Citation, Example
from lockstep.adapt.uses import Use
from lockstep.english import first_few
from lockstep.render.markdown import bullets, code, defused, folded, plain, sentence
from lockstep.reverse_ci.outcome import Outcome

RAISED_FLOOR = "The lower bound rises: this code has not passed with the old upstream."
_COMMAND = "The adapter command wrote code here, and nobody has reviewed it."
_EXAMPLES_SHOWN = 2


def terminal_lines(outcome: Outcome) -> list[str]:
    lines = [*outcome.alerts]
    for (rule, examples), places in _by_rule(outcome).items():
        lines += [f"{rule}  at {', '.join(places)}"]
        lines += [f"  as in {_source(each)}" for each in examples[:_EXAMPLES_SHOWN]]
    if outcome.unconfirmed:
        lines.append(
            f"Unconfirmed, since no test was seen to run: {', '.join(outcome.unconfirmed)}"
        )
    return [*lines, *outcome.notes]


def use_lines(uses: Sequence[Use]) -> list[str]:
    """Every use, with those of one change together."""
    lines = []
    for (name, change, new_form), places in _by_change(uses).items():
        lines += [f"{name}: {change}", *[f"  {new_form}"] * bool(new_form)]
        for path, group in groupby((each.rpartition(":") for each in places), itemgetter(0)):
            lines.append(f"  {path}:{', '.join(line for *_, line in group)}")
    return lines


def uses_markdown(uses: Sequence[Use]) -> str:
    return bullets(
        sentence(f"`{name}`: {change}" + f"; {new_form}" * bool(new_form))
        + "\n  - "
        + ", ".join(first_few(list(map(code, places)), 40))
        for (name, change, new_form), places in _by_change(uses).items()
    )


def alert_section(outcome: Outcome) -> str:
    """For the top of a pull request."""
    lines = [_COMMAND + " lockstep will not merge it."] * outcome.change.has_command_code
    lines += first_few(list(map(plain, outcome.alerts)), 20)
    return "> [!WARNING]\n" + "\n>\n".join(f"> {line}" for line in lines) if lines else ""


def review_sections(outcome: Outcome) -> Iterator[str]:
    if outcome.unconfirmed:
        places = ", ".join(first_few(list(map(code, outcome.unconfirmed)), 100))
        yield f"**Unconfirmed edits.** No test was seen to run {places}."
    if rules := _by_rule(outcome):
        items = [
            f"{code(rule)} at {', '.join(first_few(list(map(code, places)), 100))}"
            + "".join(
                f"\n  - {plain(each.owner)}, {code(each.place)}: "
                + " → ".join(code(side) or "nothing" for side in (each.before, each.after))
                for each in examples[:_EXAMPLES_SHOWN]
            )
            for (rule, examples), places in rules.items()
        ]
        yield f"**Where each edit was learned**\n\n{bullets(items)}"
    yield bullets(map(sentence, outcome.notes))


def mined_rules_sections(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """For the upstream's author: the mined rules that repaired a dependent, ready to ship."""
    files = {name: text for each in outcomes for name, text in each.mined_rules.items()}
    for name, text in files.items():
        advice = (
            f"lockstep learned these from the diff of {plain(name)}. Correct them and commit them"
            " under `.lockstep/migrations/`, and every dependent gets them. `lockstep rules`"
            " prints the same file."
        )
        yield folded("A migration file for this change", f"{advice}\n\n{_yaml_block(text)}")


def as_json(outcome: Outcome) -> dict[str, Any]:
    citations = (each for source in outcome.change.adaptations for each in source.citations)
    return {
        "edits": [
            {
                "path": each.path,
                "line": each.line,
                "rule": each.rule,
                "learned_from": [example._asdict() for example in each.examples],
            }
            for each in citations
        ],
        "unconfirmed": outcome.unconfirmed,
        "warnings": [*outcome.alerts, *outcome.notes],
    }


def _by_rule(outcome: Outcome) -> Mapping[tuple[str, tuple[Example, ...]], list[str]]:
    found = defaultdict(list)
    for citation in _learned(outcome):
        found[citation.rule, citation.examples].append(f"{citation.path}:{citation.line}")
    return found


def _learned(outcome: Outcome) -> Iterable[Citation]:
    sources = outcome.change.adaptations
    return dict.fromkeys(each for source in sources for each in source.citations if each.examples)


def _by_change(uses: Sequence[Use]) -> Mapping[tuple[str, str, str], list[str]]:
    found = defaultdict(list)
    for use in uses:
        name = f"{use.package}.{use.name}".removesuffix(".")
        found[name, use.change, use.new_form].append(f"{use.path}:{use.line}")
    return found


def _yaml_block(text: str) -> str:
    """Whole, and fit to copy: YAML reads the escape as the sign that `defused` would alter."""
    text = re.sub(r"(?m)^(?! *#).*", lambda line: line[0].replace("@", r"\x40"), text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}yaml\n{defused(text)}{fence}"


def _source(example: Example) -> str:
    return f"{example.owner}, {example.place}: {example.before} → {example.after}"
