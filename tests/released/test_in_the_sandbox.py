"""`lockstep test --released` with real Julia and bubblewrap, and no manifest."""

import pytest

from lockstep.host import paths
from tests.support.scenes import NEW, OLD, propose
from tests.support.services.julia_server import serving
from tests.support.world import lockstep, package, write

pytestmark = [pytest.mark.julia, pytest.mark.usefixtures("bubblewrap")]


def test_a_break_is_traced_to_its_use_and_strangers_code_stays_confined(world, monkeypatch):
    write(home := world.root / "home", {"secret": "made up"})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("DATABASE", "made up")
    world.add("Base1", code=f"export old\n{OLD}")
    world.add("Mid", deps={"Base1": "1"}, code="const TWO = Base1.old(1)")
    world.add("Top", deps={"Mid": "1"})
    requests = []
    with serving({"/": b""}, requests) as address:
        # Each place where a package's code runs: choosing artifacts, building, loading, testing.
        confined = f"""
            fails(action) = try action(); false catch; true end
            @assert fails(() -> read({str(home / "secret")!r}))
            @assert fails(() -> touch({str((paths.cache() / "depot/shared").resolve() / "x")!r}))
            @assert fails(() -> readdir({str(paths.cache() / "jobs")!r}))
            @assert !success(`bash -c "exec 3<>/dev/tcp/127.0.0.1/{address.rpartition(":")[2]}"`)
        """.replace("'", '"')
        tests = f'{confined}\n@test !haskey(ENV, "DATABASE")\n@test isfile("../deps/built")'
        files = package("Nosy", deps={"Base1": "1"}, code=confined, tests=tests) | {
            "deps/build.jl": f'{confined}\ntouch("built")',
            "Artifacts.toml": "",
            ".pkg/select_artifacts.jl": confined,
        }
        world.commit("Nosy.jl", files)
        world.register("Nosy.jl")
        args = propose(world, code=NEW), "--released", "--transitive", "--registry", "registry"
        done = lockstep("test", *args, "--julia", "1.12", "--json", cwd=world.root)
    verdicts = {each["package"]: each["verdict"] for each in done.json["results"]}
    assert (done.code, requests) == (1, [])
    assert verdicts == {"Mid": "regressed", "Nosy": "needs-bump", "Top": "regressed"}
    (cause,) = done.json["causes"]
    assert (cause["cause"], cause["packages"]) == ("Base1.old was removed", ["Mid", "Top"])
    assert [(each["path"], each["line"]) for each in cause["uses"]["Mid"]] == [("src/Mid.jl", 3)]
