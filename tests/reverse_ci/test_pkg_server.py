"""As on a new machine: the registry, the releases and a JLL's artifact come from a Pkg server."""

import shutil
import threading
import uuid
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from lockstep.julia.registry.download import GENERAL_UUID
from tests.support.world import git, package, uuid_of, write

pytestmark = pytest.mark.julia
READS_ITS_ARTIFACT = """
using Artifacts
__init__() = global artifact_dir = artifact"Tool"
answer() = first(eachline(joinpath(artifact_dir, "answer.txt")))
"""


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def served(tmp_path, monkeypatch):
    handler = partial(Quiet, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setenv("JULIA_PKG_SERVER", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield tmp_path / "served"
        server.shutdown()


def publish(repo, folder):
    """Serves its tree under that tree's hash, and gives the hash."""
    tree = git(repo, "rev-parse", "main:")
    folder.mkdir(parents=True, exist_ok=True)
    git(repo, "archive", "--format=tar.gz", f"--output={folder / tree}", tree)
    return tree


def release_tool(world, served, version, answer):
    # Jobs of all tests share a depot, which must not have these yet.
    world.commit("artifact", {"answer.txt": f"{answer}\n{uuid.uuid4()}\n"}, member=False)
    artifact = publish(world.path("artifact"), served / "artifact")
    files = package("Tool_jll", version, {"Artifacts": None}, code=READS_ITS_ARTIFACT)
    download = 'url = "http://127.0.0.1:1/gone.tar.gz"\nsha256 = "' + "0" * 64 + '"'
    files["Artifacts.toml"] = f'[Tool]\ngit-tree-sha1 = "{artifact}"\n[[Tool.download]]\n{download}'
    world.commit("Tool_jll.jl", files, member=False)
    world.register("Tool_jll.jl")
    publish(world.path("Tool_jll.jl"), served / "package" / uuid_of("Tool_jll"))
    return artifact


@pytest.mark.parametrize("julia", ["1.10", "1.12"])
def test_a_jll_whose_new_artifact_breaks_its_dependent(world, served, julia):
    artifacts = [
        release_tool(world, served, *each) for each in [("1.0.0+0", "yes"), ("2.0.0+1", "no")]
    ]
    shutil.rmtree(world.path("Tool_jll.jl"))
    world.add("App", deps={"Tool_jll": "1"}, tests='@test App.Tool_jll.answer() == "yes"')
    index = world.registry / "Registry.toml"
    index.write_text(index.read_text().replace(uuid_of("Toy"), GENERAL_UUID))
    for command in (["init", "-b", "main"], ["add", "--all"], ["commit", "-m", "General"]):
        git(world.registry, *command)
    registry = publish(world.registry, served / "registry" / GENERAL_UUID)
    write(served, {"registries": f"/registry/{GENERAL_UUID}/{registry}\n"})
    world.manifest["julia"] = [julia]
    del world.manifest["registries"]

    done = world.run("test", "Tool_jll@2.0.0", "--json")
    (result,) = done.json["results"]
    assert (done.code, result["verdict"]) == (1, "regressed"), result["reason"]
    loaded = [result[side]["loaded"][0] for side in ("baseline", "candidate")]
    assert [each["version"] for each in loaded] == ["1.0.0+0", "2.0.0+1"]
    assert [Path(each["artifacts"][0]).name for each in loaded] == artifacts
