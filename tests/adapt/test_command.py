import pytest

from lockstep.adapt.command import by_command
from lockstep.errors import LockstepError

FILES = {"a.jl": "old()\n", "b.jl": "1\n", ".gitignore": "*.log\n"}


def run(trees, command, timeout=30):
    crossings = [trees.crossing("old() = 1", "new() = 1")]
    return by_command(trees.store, trees.make(FILES), crossings, "`old` échoué", command, timeout)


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
    ],
)
def test_a_failure_is_reported(trees, command, timeout, message):
    with pytest.raises(LockstepError, match=message):
        run(trees, command, timeout)
