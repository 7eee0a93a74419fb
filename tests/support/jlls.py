"""A toy JLL, laid out as BinaryBuilder does it. Its one product is a file that holds an answer."""

import uuid

import tomlkit

from lockstep.host.machine import platform_here
from lockstep.julia.artifacts import tree_hash
from tests.support.services.julia_server import tarball
from tests.support.world import package, uuid_of, write

HERE = f"{platform_here().arch}-linux-gnu"
ELSEWHERE = "aarch64-apple-darwin"
_PLATFORMS = {
    HERE: {"os": "linux", "arch": platform_here().arch, "libc": "glibc"},
    ELSEWHERE: {"os": "macos", "arch": "aarch64"},
}
_MODULE = f"""
using Artifacts
macro init_file_product(name, path)
    preferences = Base.get_preferences(Base.UUID("{uuid_of("Tool_jll")}"))
    chosen = get(preferences, "answer_path", nothing)
    esc(:(global answer_path = something($chosen, joinpath(artifact_dir, $path))))
end
is_available() = artifact_meta("Tool", joinpath(@__DIR__, "../Artifacts.toml")) !== nothing
is_available() && include("wrappers/{HERE}.jl")
answer() = first(eachline(answer_path))
"""
_WRAPPER = """function __init__()
    global artifact_dir = artifact"Tool"
    @init_file_product(answer, "share/answer.txt")
end
"""


class Binaries:
    def __init__(self, folder, answer):
        # Jobs of all tests share a depot, which must not have these yet.
        files = {"share/answer.txt": f"{answer}\n{uuid.uuid4()}\n"}
        write(folder, files)

        (folder / "share/answer.txt").chmod(0o755)  # as in the tarball
        self.folder, self.tree, self.tarball = folder, tree_hash(folder), tarball(files)


def wrapper(version, tree, base="file:///gone", **more):
    """The JLL's files, with `tree` bound for both platforms."""
    name = f"Tool.v{version.partition('+')[0]}"
    entries = [
        platform
        | {"git-tree-sha1": tree, **more}
        | {"download": [{"url": f"{base}/{name}.{triplet}.tar.gz", "sha256": "0" * 64}]}
        for triplet, platform in _PLATFORMS.items()
    ]
    return package("Tool_jll", version, {"Artifacts": None}, code=_MODULE) | {
        "Artifacts.toml": tomlkit.dumps({"Tool": entries}),
        ".gitignore": "override/\n",
        **{f"src/wrappers/{triplet}.jl": _WRAPPER for triplet in _PLATFORMS},
    }


def released(world, tree="1" * 40):
    """Tool_jll 1.0.0+0 in the registry, and App, which expects the answer "yes" of it."""
    world.commit("Tool_jll.jl", wrapper("1.0.0+0", tree), member=False)
    world.register("Tool_jll.jl")
    world.add("App", deps={"Tool_jll": "1"}, tests='@test App.Tool_jll.answer() == "yes"')
