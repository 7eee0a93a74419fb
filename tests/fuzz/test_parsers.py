"""Damaged samples give a value or a refusal, and long ones give it in linear time."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.targets import RESULT_OF, TARGETS, parser
from tests.limits.caps import capped
from tests.support.world import project


@pytest.fixture(scope="module", autouse=True)
def julia_stopped():
    with parser():
        yield
    parser.cache_clear()


def damaged(target, chance):
    data = bytearray(chance.choice(target.samples))
    for _ in range(chance.randint(1, 3)):
        at, word = chance.randint(0, len(data)), chance.choice([b"", b"\xff", *target.words])
        data[at : at + chance.choice([0, 0, 1, len(word), 8])] = word
    return bytes(data)


def case(name, *rest):
    marks = [pytest.mark.julia] * TARGETS[name].needs_julia
    return pytest.param(name, *rest, marks=marks, id=name)


@pytest.mark.parametrize("name", list(map(case, TARGETS)))
def test_a_damaged_sample_is_read_or_refused(name):
    target = TARGETS[name]
    assert all(map(target.run, target.samples))

    @settings(max_examples=100)
    @given(st.randoms(use_true_random=True).map(lambda chance: damaged(target, chance)))
    def check(data):
        target.run(data)

    check()


BOUND = project(deps={"A": "1"})
FOUND = [
    ("compat", "0.1 - 4294967295.1", True),
    ("registry_package", 'repo = "r"\f["1.0.0"]\ngit-tree-sha1 = "--output=x"', False),
    ("project_bounds", f"x = nan\n{BOUND}", True),
    ("project_bounds", "# A = '1'\n" + project(deps={"A": "7.7, 8"}), True),
    ("project_pins", f"x = {'[' * 200}{']' * 200}\n{BOUND}", False),
    ("manifest", "name: !!bool x", False),
    ("manifest", "repos: {A: {url: a, suites: {t: {preferences: {A: {x: !!float 0.5}}}}}}", True),
    ("manifest", "repos: {A: {url: a, suites: {t: {preferences: {A: {x: !!float inf}}}}}}", False),
    ("manifest", r'name: "\UFFFFFFFF"', False),
    ("manifest", r'name: "\ud800"', False),
    ("manifest", f"watch: {{cool_down: {'9' * 400}s}}", False),
    ("manifest", f"registries: [{'a' * 300}]", True),
    ("bump_argument", f"A={'a' * 300}#main", True),
    ("events", "not hexadecimal \n", False),
    ("location", f"https://git.test/a/b/pull/{'9' * 5000}", True),
    ("rule", f"f($x)\f{'g(' * 300}$x{')' * 300}", False),
    ("deprecation", "@deprecate f(x...) x...[v]", True),
    ("result", f'{{"job": "{RESULT_OF}", "status": "finished", "seconds": 1e999}}', True),
]


@pytest.mark.parametrize(("name", "text", "accepted"), [case(*each) for each in FOUND])
def test_a_case_too_rare_to_be_drawn(name, text, accepted):
    assert TARGETS[name].run(text.encode()) is accepted


def read_long_input():
    """In quadratic time, each of these takes minutes."""
    many = 300_000
    accents = "\N{COMBINING ACUTE ACCENT}\N{COMBINING DOT BELOW}"
    for name, text in [
        ("version", "1-" + "a." * many + "!"),
        ("compat", "1" + " " * many),
        ("registry_range", "1" + " " * many + "!"),
        ("project_bounds", "a." * many + "a = 1"),
        ("project_bounds", '# A = "1"\n' * 20_000 + BOUND),
        ("project_bounds", "# " + '."\\' * many),
        ("benchmarks", f'[{{"name": "a{accents * many}", "unit": "s", "value": 1}}]'),
        ("unit", " per" * many),
        ("events", "1b5b" + "30" * many + " \n"),
        ("slash_commands", "/lockstep " + "[<!--`" * 10_000),
        ("location", "a@" + "a." * many),
    ]:
        print(name, flush=True)
        TARGETS[name].run(text.encode())


@pytest.mark.slow
def test_long_input_takes_linear_time():
    done = capped("-c", f"import {__name__} as tests; tests.read_long_input()")
    assert done.code == 0, done
