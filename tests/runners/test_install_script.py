"""A Buildkite step's commands, on agents with less and less of a Python."""

import hashlib
import json

import pytest

from lockstep.ecosystem.runners import BuildkiteSettings
from lockstep.runners import buildkite, shipping
from tests.conftest import KEPT
from tests.support import jobs, tools, workflows
from tests.support.services.buildkite import run_step
from tests.support.services.julia_server import serving

pytestmark = pytest.mark.slow
PLATFORMS = "linux-64", "linux-aarch64", "osx-64", "osx-arm64"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return str(workflows.build_wheel(tmp_path_factory.mktemp("wheel")))


@pytest.fixture
def agent(world, wheel, tmp_path):
    """Runs a step, and says whether lockstep was installed and gave a result."""
    world.add("Mid")
    environment = jobs.environment(world, "Mid", julia="/no/such/julia")
    job = jobs.job_of(environment)
    step = buildkite.step(job, BuildkiteSettings(), shipping.source(wheel))
    (tmp_path / "my tmp").mkdir()
    env = workflows.borrowing_dependencies(tmp_path / "packages") | {
        "TMPDIR": str(tmp_path / "my tmp"),
        "MAMBA_ROOT_PREFIX": str(KEPT / "micromamba-root"),
        "no_proxy": "127.0.0.1",
    }

    def run(served, **python):
        path = tools.path_with_python(tmp_path / "bin", **python)
        with serving(served) as address:
            own = {"PATH": path, "LOCKSTEP_MICROMAMBA_URL": address}
            passed, artifacts = run_step(step, tmp_path, env | own)
        assert not list((tmp_path / "my tmp").glob("lockstep.*"))
        result = json.loads(artifacts.get(step["artifact_paths"][0], "{}"))
        return passed and "/no/such/julia is not a Julia" in result["error"]

    return run


def release(data, published=None):
    digest = hashlib.sha256(published or data).hexdigest().encode()
    endings = {"": data, ".sha256": digest}
    return {f"/micromamba-{each}{end}": held for each in PLATFORMS for end, held in endings.items()}


@pytest.mark.parametrize("lacking", [["-m venv"], ["-m venv", "-m pip"]], ids=" ".join)
def test_a_python_without_venv_will_do(agent, lacking):
    assert agent({}, lacking=lacking)


def test_with_no_python_one_is_fetched(agent):
    assert agent(release(tools.micromamba().read_bytes()), present=False)


@pytest.mark.parametrize(
    ("served", "message"),
    [
        ({}, "/micromamba-{} failed"),
        (release(b"#!/bin/sh\n", b"another"), "does not have its published SHA-256"),
        (release(b"#!/bin/sh\nexit 1"), "micromamba could not install Python"),
    ],
)
def test_with_an_old_python_what_fails_is_named(agent, capfd, served, message):
    assert not agent(served, lacking=["-c"])  # as if its version were refused
    said = capfd.readouterr().err
    assert any(message.format(each) in said for each in PLATFORMS), said
