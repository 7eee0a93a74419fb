"""A value of the wrong kind is explained in lockstep's words, whichever key it is given to."""

import json
import re

import pytest
import yaml

from lockstep import yamlfile
from lockstep.adapt.migrations import MigrationFile
from lockstep.ecosystem.manifest import Manifest
from lockstep.errors import BadInput
from lockstep.job.document import Result

# The words of pydantic's messages and paths, and Python's names for values.
FOREIGN = re.compile(
    r"Input|valid |validation|instance of|Value error|[Dd]ictionary|[Tt]uple|[Ss]tring|\bstr\b"
    r"|dict\[|\[key\]|function-|\b(None|True)\b|\{'"
)
MANIFEST = """
name: a
julia: ["1.12"]
accept: [flaky]
repos:
  A: {url: a, merge: squash, checks: true, words: {a: b}, suites: {gpu: {
    device: amd, timeout: 1h, env: {A: b}, preferences: {A: {b: c}}, packages: [A]}}}
runners: {b: {kind: buildkite, max_jobs: 1, tags: {a: b}, plugins: [a]}}
external: {c: {version: "1", needs: {d: {compat: "1", at: run}}}}
adapter: {command: a, attempts: 1}
control: {url: a}
watch: {hold: {A: b}}
"""
MIGRATION = '{version: "2", rules: [{rename: {from: a, to: b}, paths: [a]}, {drop: a}]}'
WRONG = [True, -1, "", "text", [[]], [None], {"a": {"b": []}}, {1: 2}]


def with_one_wrong(value):
    yield from WRONG
    if isinstance(value, dict):
        for key, held in value.items():
            yield from (value | {key: each} for each in with_one_wrong(held))
    elif isinstance(value, list):
        for at, held in enumerate(value):
            yield from ([*value[:at], each, *value[at + 1 :]] for each in with_one_wrong(held))


def refusal(text, model=Manifest):
    try:
        yamlfile.parse(text, model, "f")
    except BadInput as error:
        return str(error)
    return ""


@pytest.mark.parametrize(("model", "text"), [(Manifest, MANIFEST), (MigrationFile, MIGRATION)])
def test_no_key_is_refused_in_pydantics_words(model, text):
    assert refusal(text, model) == ""
    said = {refusal(yaml.dump(each), model) for each in with_one_wrong(yaml.safe_load(text))}
    assert len(said) > 30
    assert [each for each in said if FOREIGN.search(each)] == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("max_pulls: 0", "f:1: max_pulls: this should be more than 0, not 0."),
        ("max_pulls: ten", "f:1: max_pulls: this should be a whole number, not 'ten'."),
        ("repos: [a, b]", "f:1: repos: this should be a mapping of keys to values, not a list."),
        ("repos:\n  A: {branch: b}", "f:2: repos.A.url: this key is required."),
        ("control:\n  url:", "f:2: control.url: this key is required."),
        ("probes: {1: a}", "f:1: probes.1: this key should be text. Put it in quotes."),
        (
            "runners:\n  a: {kind: buildkite, plugins: true}",
            "f:2: runners.a.plugins: this should be text, not true.",
        ),
        (
            json.dumps({"repos": dict.fromkeys(range(1001), "a")}),
            "f:1: repos: this holds more than the limit of 1,000 entries.",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_has_its_line_its_key_and_what_was_wanted(text, said):
    assert refusal(text) == said


def test_a_malformed_result_is_explained_in_the_same_words():
    read = Result.read(b'{"job": "a-0", "status": "finished", "tests": "many"}', "a-0")
    assert read.error.endswith("tests: this should be a whole number, not 'many'.")
