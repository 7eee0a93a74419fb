"""Ecosystems that several tests start from. Real Julia and the stand-in both run them."""

from tests.support.world import git, package

OLD, NEW = "old(x) = x + 1", "new(x) = x + 1"


def mid(calls="old", bound="1", version="1.0.0"):
    return package(
        "Mid",
        version,
        {"Base1": bound},
        code=f"f(x) = Base1.{calls}(x)",
        tests="@test Mid.f(1) == 2",
    )


def chain(world):
    """App needs Mid and Base1, and Mid needs Base1. All are registered at 1.0.0."""
    world.add("Base1", code=OLD)
    world.commit("Mid.jl", mid())
    world.register("Mid.jl")
    world.add("App", deps={"Mid": "1", "Base1": "1"}, tests="@test App.Mid.f(1) == 2")


def propose(world, version="2.0.0", code=NEW, branch="next"):
    """A branch of Base1; returns the bump that names it."""
    world.commit("Base1.jl", package("Base1", version, code=code), branch=branch)
    return f"Base1=repos/Base1.jl#{branch}"


def release(world, version="2.0.0", code=NEW):
    world.commit("Base1.jl", package("Base1", version, code=code))
    world.register("Base1.jl")
    return f"Base1@{version}"


def merge(world, repo, branch, *, squash=False):
    git(world.path(repo), "merge", "--squash" if squash else "--no-ff", branch)
    if squash:
        git(world.path(repo), "commit", "-m", f"Squash {branch}")


def set_version(world, repo, old, new):
    text = world.show(repo, "Project.toml").replace(f'version = "{old}"', f'version = "{new}"')
    world.commit(repo, {"Project.toml": text + "\n"})
    world.register(repo)
