import gc
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from lockstep.host import paths
from tests.support.world import FROM_SOURCE, INTERPRETED, World

pytest_plugins = [
    "tests.support.fixtures",
    "tests.support.pretend",
    "tests.support.services.julia_server",
]

SHARED = Path(__file__).resolve().parents[2] / "shared"
# Julia, its depot and other tools are too slow to install for each test.
KEPT = Path(os.environ.get("LOCKSTEP_TEST_CACHE", paths.cache().with_name("lockstep-tests")))

# Housekeeping that throwaway repositories do not need.
GIT_CONFIG = "[core]\nfsync = none\n[receive]\nautoGc = false\n[maintenance]\nauto = false\n"

gc.set_threshold(50_000)  # as the command line does
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def tidied(request, tmp_path_factory):
    """Empties the folders of a test that passed. Once on the disk, they take minutes to remove."""
    base = tmp_path_factory.getbasetemp()
    before, failures = {each.name for each in os.scandir(base)}, request.session.testsfailed
    yield
    for folder in [Path(each) for each in os.scandir(base) if each.name not in before]:
        if request.session.testsfailed == failures and folder.is_dir():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(exist_ok=True)  # so that no later test gets its name


@pytest.fixture(autouse=True)
def isolated(request, tidied, tmp_path_factory, monkeypatch):
    """Each test has its own cache, state and git configuration, and no token."""
    if request.node.get_closest_marker("julia"):
        request.getfixturevalue("pkg_images")
    isolate(tmp_path_factory.mktemp("home"), monkeypatch)


def isolate(home, monkeypatch):
    (home / "cache/lockstep").mkdir(parents=True)
    for name in ("toolchains", "depot"):
        (KEPT / name).mkdir(parents=True, exist_ok=True)
        (home / "cache/lockstep" / name).symlink_to(KEPT / name)
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "GH_", "BUILDKITE", "LOCKSTEP_", "JULIA_")):
            monkeypatch.delenv(name)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # tests start lockstep often
    monkeypatch.setenv("PYDANTIC_DISABLE_PLUGINS", "1")  # each start would search for them
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    (home / "gitconfig").write_text(GIT_CONFIG)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
    monkeypatch.setenv("JULIA_DEPOT_PATH", str(home / "user-depot"))
    monkeypatch.setenv("JULIA_PKG_SERVER", "")
    for name in ("JULIAUP_SERVER", "JULIAUP_NIGHTLY_SERVER"):
        monkeypatch.setenv(name, "none:")  # no request can be made of it


@pytest.fixture(scope="session")
def pkg_images(tmp_path_factory):
    """Interpreted jobs use Pkg's compiled methods and never make them, so plain jobs go first."""
    from tests.support.jobs import make_pkg_image

    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate(home := tmp_path_factory.mktemp("first-jobs"), monkeypatch)
        for julia in ("1.10", "1.12"):
            with FileLock(KEPT / f"pkg-image-{julia}.lock"):
                make_pkg_image(World(home / julia), julia)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.fixture
def world(tmp_path, request):
    made = World(tmp_path / "wörld one")
    if marker := request.node.get_closest_marker("julia"):
        made.manifest["julia_args"] = (
            INTERPRETED if marker.kwargs.get("precompiles", True) else FROM_SOURCE
        )
    return made
