"""A JLL that is not published, in real jobs."""

import os
import shutil
from pathlib import Path

import pytest

from lockstep.errors import Unavailable
from lockstep.host import paths
from lockstep.job import artifacts
from lockstep.job.document import Result
from lockstep.judge.verdict import judge
from tests.support import jlls, jobs
from tests.support.jlls import HERE, Binaries
from tests.support.services.julia_server import serving
from tests.support.world import lockstep, write


def in_user_depot(world, answer):
    built = Binaries(world.root / answer, answer)
    target = Path(os.environ["JULIA_DEPOT_PATH"], "artifacts", built.tree)
    shutil.copytree(built.folder, target)
    return target


def test_an_artifact_that_is_not_to_be_had_is_named(world, monkeypatch):
    built, package, depot = in_user_depot(world, "yes"), world.root / "dev", world.root / "depot"
    write(package, jlls.wrapper("1.0.0+0", built.name))
    write(built, {"share/answer.txt": "edited"})
    with pytest.raises(
        Unavailable, match=f"{built.name}, an artifact of Tool_jll, has been changed"
    ):
        artifacts.supply({"Tool_jll": package}, depot)
    shutil.rmtree(built)
    with pytest.raises(Unavailable, match=rf"artifact Tool \({built.name}\) .* at file:///gone/"):
        artifacts.supply({"Tool_jll": package}, depot)
    monkeypatch.setattr("platform.machine", lambda: "riscv64")
    with pytest.raises(Unavailable, match="no artifact for linux on riscv64"):
        artifacts.supply({"Tool_jll": package}, depot)


@pytest.mark.julia(precompiles=False)
def test_what_a_local_deploy_leaves_is_tested(world):
    old, new = in_user_depot(world, "yes"), in_user_depot(world, "no")
    jlls.released(world, old.name)
    shutil.copytree(old, paths.cache() / "depot/shared/artifacts" / old.name)  # as if downloaded
    write(world.root / "dev", jlls.wrapper("2.0.0+0", new.name))
    done = world.run("test", "Tool_jll=dev", "--json")
    (result,) = done.json["results"]
    assert (done.code, result["verdict"]) == (1, "regressed"), result["reason"]
    loaded = [result[side]["loaded"][0]["artifacts"][0] for side in ("baseline", "candidate")]
    assert [Path(each).name for each in loaded] == [old.name, new.name]


@pytest.mark.julia
def test_a_wrapper_and_a_url_reach_a_runner_that_has_neither(world, pretend, monkeypatch):
    jlls.released(world)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    new, path = Binaries(world.root / "prefix", "yes"), f"/Tool.v1.1.0.{HERE}.tar.gz"
    write(world.root / "dev", jlls.wrapper("1.1.0+0", new.tree))
    with serving({path: new.tarball}) as address:
        pretend.run(world, "test", "Tool_jll=dev", f"Tool_jll={address}{path}")
        (job,) = (each for each in pretend.jobs if each.label.endswith("candidate"))
        for folder in (world.root / "dev", paths.cache() / "git", paths.cache() / "artifacts"):
            shutil.rmtree(folder)
        write(world.root, {"job.json": job.model_dump_json()})
        result = Result(**lockstep("job", "run", world.root / "job.json").json)
    assert judge(job, None, result).verdict == "green", result
    assert Path(result.loaded[0].artifacts[0]).name == new.tree


@pytest.mark.julia
def test_a_preference_that_points_elsewhere_is_no_pass(world):
    jlls.released(world, in_user_depot(world, "no").name)
    other = Binaries(world.root / "system", "yes").folder / "share/answer.txt"
    environment = jobs.environment(world, "App", developed=["Tool_jll"])
    result = jobs.run(environment, preferences={"Tool_jll": {"answer_path": str(other)}})
    verdict, reason, *_ = judge(jobs.job_of(environment), None, result)
    assert (result.is_clean, verdict) == (True, "not-exercised")
    assert reason == f"A preference or an override points Tool_jll at {other}."


@pytest.mark.julia
@pytest.mark.parametrize("lazy", [False, True])
def test_a_download_that_fails_is_not_the_packages_fault(world, monkeypatch, lazy):
    jlls.released(world)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving({}) as address:
        files = jlls.wrapper("1.1.0+0", "3" * 40, address, lazy=lazy)
        world.commit("Tool_jll.jl", files)
        result = jobs.run(jobs.environment(world, "App", developed=["Tool_jll"]))
    assert result.status == "infra" and "Tool" in result.error, result.error


@pytest.mark.julia
def test_a_build_for_another_julia_is_not_the_packages_fault(world):
    jlls.released(world)
    files = jlls.wrapper("1.1.0+0", in_user_depot(world, "yes").name, julia_version="1.6.0")
    world.commit("Tool_jll.jl", files)
    result = jobs.run(jobs.environment(world, "App", developed=["Tool_jll"]))
    assert result.status == "infra" and "Tool_jll that was given has no artifact" in result.error
