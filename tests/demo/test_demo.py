import pytest

from lockstep.cli.starting.demo import _new_folder
from lockstep.demo.terminal import NotAsTold, Terminal
from lockstep.job.kernels.gpu import find_card
from tests.support.world import lockstep


@pytest.mark.julia
def test_the_demo_plays_to_the_end_and_leaves_a_folder_to_explore(tmp_path):
    played = lockstep("demo", cwd=tmp_path)
    assert played.code == 0, played.out + played.err
    if not find_card():
        assert "Kernels were compiled and not run" in played.out
    rollouts = lockstep("status", "--json", cwd=tmp_path / "lockstep-demo").json["rollouts"]
    assert {each["name"]: each["done"] for each in rollouts} == {
        "llvm-2": True,
        "compiler-2.1": True,
    }


def test_an_outcome_that_is_not_as_told_stops_the_demo(tmp_path):
    with pytest.raises(NotAsTold, match=r"`lockstep --version` should be 1, and is 0"):
        Terminal(tmp_path).run("--version", exit_code=1)


def test_a_folder_that_holds_anything_is_never_reused(tmp_path):
    assert _new_folder(tmp_path) == tmp_path
    (tmp_path / "lockstep-demo").mkdir()
    assert _new_folder(tmp_path) == tmp_path / "lockstep-demo-2"


def test_a_file_is_no_place_for_the_demo(tmp_path):
    (tmp_path / "notes").write_text("mine")
    refused = lockstep("demo", tmp_path / "notes")
    assert (refused.code, (tmp_path / "notes").read_text()) == (2, "mine")
    assert "is not a folder" in refused.err
