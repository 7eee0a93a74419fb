"""Fixtures that several folders share. A stand-in fails its test if a request broke its rules."""

import pytest

from tests.support.tools import require_sandbox


@pytest.fixture
def bubblewrap():
    require_sandbox()


@pytest.fixture
def github(tmp_path_factory, monkeypatch, isolated):
    from tests.support.github.server import GitHubStandIn

    with GitHubStandIn(tmp_path_factory.mktemp("github")) as stand_in:
        for name, value in stand_in.environment.items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def buildkite(monkeypatch, isolated):
    from tests.support.services.buildkite import BuildkiteStandIn

    with BuildkiteStandIn() as stand_in:
        for name, value in stand_in.environment.items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def watch(world, pretend):
    """One `lockstep watch`, which must succeed. Its `jobs` are the labels of those it ran."""

    def run(*options):
        before = len(pretend.jobs)
        done = pretend.run(world, "watch", *options)
        assert done.code == 0, done.out + done.err
        done.jobs = [job.label for job in pretend.jobs[before:]]
        return done

    return run
