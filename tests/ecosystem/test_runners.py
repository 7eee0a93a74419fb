import pytest

from lockstep import yamlfile
from lockstep.ecosystem.manifest import Manifest
from lockstep.ecosystem.runners import BuildkiteSettings
from lockstep.errors import BadInput


def runner(text):
    return yamlfile.parse(f"name: x\nrunners:\n  gpu:\n    {text}", Manifest, "m").runner("gpu")


def test_the_keys_of_another_kind_are_ignored_with_a_warning(caplog):
    settings = runner("{kind: buildkite, queue: 7, labels: [gpu], workflow: a.yml}")
    assert settings == BuildkiteSettings(queue="7")
    assert "kind buildkite ignores labels and workflow" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "",
            r"m:3: runners\.gpu: a runner needs a `kind`\. The kinds are local, actions, ",
        ),
        ("kind: bildkite", "'bildkite' is not a `kind`. Did you mean buildkite"),
        ("kind: [local]", "a list is not a `kind`"),
        (
            "kind: buildkite\n    qeue: a",
            r"m:5: runners\.gpu\.qeue: unknown key\. Did you mean queue",
        ),
        ("kind: actions\n    max_jobs: 0", r"m:5: runners\.gpu\.max_jobs: .* more than 0"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(BadInput, match=message):
        runner(text)


def test_only_what_can_decide_an_outcome_is_in_a_jobs_key():
    different = [
        "kind: local",
        "kind: actions",
        "{kind: actions, labels: gpu}",
        "kind: buildkite",
        "{kind: buildkite, organization: other}",
        "{kind: buildkite, queue: cuda}",
        "{kind: buildkite, tags: {gpu: a100}}",
        "{kind: buildkite, plugins: docker#v5}",
    ]
    assert len({repr(runner(each).hardware()) for each in different}) == len(different)
    idle = runner("{kind: buildkite, max_jobs: 1, deadline: 1h, pipeline: other}")
    assert idle.hardware() == runner("kind: buildkite").hardware()
