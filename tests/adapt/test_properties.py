"""Seeded random programs, with Julia itself as the judge of what a rewrite means."""

import random
import re
import subprocess

import pytest

from lockstep.adapt.rules.apply import by_rules
from lockstep.adapt.syntax.tree import DoesNotParse, Parser
from lockstep.julia.toolchain import find_julia

pytestmark = [pytest.mark.julia, pytest.mark.usefixtures("each_julia")]

OLD = """export sub, twice, scale, old
sub(a, b) = a - 3b
twice(x) = 2x + 1
scale(xs...; by=1) = sum(xs; init=0) * by
old(x) = x + 7"""
NEW = """export sub, scale, new
sub(b, a) = a - 3b
scale(first, xs...; factor=1) = sum(xs; init=0) * factor
new(x) = x + 7"""
RULES = [
    {"rewrite": {"from": "sub($a, $b)", "to": "sub($b, $a)"}},
    {"rewrite": {"from": "twice($x)", "to": "$x * 2 + 1"}},
    {"rewrite": {"from": "scale($xs...; by=$by)", "to": "scale(nothing, $xs...; factor=$by)"}},
    {"rename": {"from": "old", "to": "new"}},
]
# Each _ is an expression, and each ~ a gap.
FORMS = [
    *("sub(_,~_)", "Up.sub(~_, _,~)", "twice(_)", "U.twice(~_~)", "old(_)", "map(old, [_])[1]"),
    *("scale(_,~_;~by=_)", "scale(_, by = _)", "scale(;~by=_)", "(by -> scale(_; by))(_)"),
    *("_ - _", "_ * _", "-(_)", "(_)", "(_ > 0 ? _ : _)", "sum([_ for i in 1:2])", "3twice(_)"),
    *("(let sub = max; sub(_, _) end)", "(old -> old(_))(abs)", "(let new = _; new + old(_) end)"),
    *("sum(twice(_) for twice in (abs,))", "(let old = old; old(_) end)", "@inbounds(_)"),
    *('length("old(é) $(_) sub(1, 2)")', "(old=_,).old", "sum(sub.([_], _))"),
    "first(map([abs]) do old\n old(_)\nend)",
    "(function (); twice(x) = x; twice(_) end)()",
]
GAPS = ["", " ", "\n    ", " # sub(1, 2); why\n", " #= a, b =# "]


def expression(chance, depth):
    if not depth or chance.random() < 0.15:
        return str(chance.randrange(1, 10))
    return re.sub(
        "[_~]",
        lambda hole: expression(chance, depth - 1) if hole[0] == "_" else chance.choice(GAPS),
        chance.choice(FORMS),
    )


def values(upstream, program):
    script = f"module Up\n{upstream}\nend\n" + program.replace("using Up", "using .Up")
    command = [find_julia().executable, "--startup-file=no", "--compile=min", "-O0", "-"]
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    assert not done.stderr
    return done.stdout.split()


def test_a_rewritten_program_computes_what_it_did_and_keeps_its_comments(trees):
    chance = random.Random(1)
    lines = [f"println({expression(chance, 4)})\n" for _ in range(200)]
    before = "using Up\nconst U = Up\n" + "".join(lines)
    crossing = trees.crossing(OLD, NEW, rules=RULES)
    adaptation = by_rules(trees.store, trees.make({"a.jl": before}), [crossing])
    after = trees.read(adaptation.tree)["a.jl"]
    assert adaptation.left == ()
    expected = values(OLD, before)
    assert len(expected) == len(lines)
    assert values(NEW, after) == expected
    for comment in ("sub(1, 2); why", "a, b", "old(é)"):
        assert after.count(comment) == before.count(comment)


def test_damaged_source_gives_a_sound_tree_or_a_line():
    chance, outcomes = random.Random(2), set()
    with Parser() as parser:
        for _ in range(300):
            data = bytearray(expression(chance, 3).encode())
            for _ in range(chance.randrange(3)):
                at = chance.randrange(len(data) + 1)
                data[at : at + chance.randrange(3)] = [chance.choice(b'()"\n\0\xff#=,;$ .:@')]
            try:
                root = parser.parse("a.jl", bytes(data)).root
            except DoesNotParse as error:
                assert 1 <= error.line <= data.count(b"\n") + 1
                outcomes.add("refused")
                continue
            outcomes.add("parsed")
            for node in root.walk():
                assert all(child.parent is node for child in node.children)
                if node.name:
                    assert root.at(node.start) is node
                    assert all(node in up for up in node.ancestors())
    assert outcomes == {"parsed", "refused"}


def test_an_overlong_character_is_refused_and_the_parser_goes_on():
    with Parser() as parser:
        with pytest.raises(DoesNotParse):
            parser.parse("a.jl", b"a\xc0\x9b")
        assert parser.parse("b.jl", b"b").root.children[0].name == "b"
