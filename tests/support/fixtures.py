"""The stand-ins as fixtures. Each fails its test if a request broke the service's rules."""

import pytest


@pytest.fixture
def github(tmp_path_factory, monkeypatch, isolated):
    from tests.support.github.server import GitHubStandIn

    with GitHubStandIn(tmp_path_factory.mktemp("github")) as stand_in:
        for name, value in stand_in.environment.items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def buildkite(monkeypatch, isolated):
    from tests.support.buildkite import BuildkiteStandIn

    with BuildkiteStandIn() as stand_in:
        for name, value in stand_in.environment.items():
            monkeypatch.setenv(name, value)
        yield stand_in
