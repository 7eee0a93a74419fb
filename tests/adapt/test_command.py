import pytest

from lockstep.adapt.command import Brief, changes_to_tests, from_result
from lockstep.ecosystem.manifest import Adapter
from lockstep.errors import LockstepError
from lockstep.job import worker
from lockstep.reverse_ci.stages.adapter import adapter_job

FILES = {"a.jl": "old()\n", "b.jl": "1\n", ".gitignore": "*.log\n"}


def run(trees, command, timeout=30):
    brief, tree = (
        Brief([trees.crossing("old() = 1", "new() = 1")], "`old` échoué"),
        trees.make(FILES),
    )
    job = adapter_job(
        trees.store, Adapter(command=command, timeout=f"{timeout}s"), "A", tree, brief
    )
    return from_result(trees.store, tree, worker.run(job, worker.job_folder(job.id) / "log.txt"))


def test_it_gets_the_tree_the_diff_and_the_failure_but_no_token(trees, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    command = """cat "$LOCKSTEP_UPSTREAM_DIFF" > diff; cat "$LOCKSTEP_FAILURE" > failure
    echo "$LOCKSTEP_BUMPS $GITHUB_TOKEN" >> a.jl; rm b.jl; touch noise.log"""
    files = trees.read(run(trees, command).tree)
    diff = files.pop("diff")
    assert "+++ b/Up/src/Up.jl" in diff and "-old() = 1\n+new() = 1" in diff
    assert files == {
        "a.jl": "old()\nUp@2.0.0 \n",
        "failure": "`old` échoué",
        ".gitignore": "*.log\n",
    }


def test_no_change_is_no_adaptation(trees):
    assert run(trees, "touch noise.log") is None


@pytest.mark.parametrize(
    ("command", "timeout", "message"),
    [
        ("rm a.jl; echo No luck.; exit 4", 30, "exited with 4.*\nNo luck"),
        ("rm a.jl; sleep 60", 0.2, r"ran past 0\.2 s"),
        ("ln -s ../failure.txt link", 30, "makes link a link"),
        ("mkdir .GitHub; touch .GitHub/ci.yml", 30, r"CI configuration \(.GitHub/ci.yml\)"),
        ("mkdir -p lib/.buildkite; touch lib/.buildkite/a", 30, "CI configuration"),
    ],
)
def test_a_failure_is_reported(trees, command, timeout, message):
    with pytest.raises(LockstepError, match=message):
        run(trees, command, timeout)


@pytest.mark.parametrize(
    ("after", "alert"),
    [
        (None, "removed tests: it deleted test/a.jl."),
        ('# @test f() == 1\ninclude("b.jl")', "weakened tests: test/a.jl has 1 test fewer."),
        ("@test f() == 1", "weakened tests: test/a.jl includes 1 file fewer."),
        ('@test f() == 1 skip=true\ninclude("b.jl")', "skips or expects failure in 1 more place."),
        ('@test true\ninclude("b.jl")', "may have weakened them: test/a.jl."),
    ],
)
def test_any_edit_of_a_test_is_named(trees, after, alert):
    before = trees.make({"test/a.jl": '@test f() == 1\ninclude("b.jl")', "src/a.jl": "1"})
    edited = trees.make({"test/a.jl": after, "test/new.jl": "@test true", "src/a.jl": "2"}, before)
    (found,) = changes_to_tests(trees.store, before, edited)
    assert found.endswith(alert)
