import subprocess
import tomllib

import pytest

from lockstep.errors import Unavailable
from lockstep.job.document import Task
from lockstep.job.install.sources import checked_out
from tests.support.jobs import checkout, environment
from tests.support.world import package, project, uuid_of

UP, APP = uuid_of("Up"), uuid_of("App")


@pytest.fixture
def job(world):
    world.add("Up", registered=False)
    world.add("App", deps={"Up": "1"}, registered=False)
    return environment(world, "App", developed=["Up"])


def test_a_copy_is_reused_but_never_shared_or_handed_on_changed(job):
    with checked_out(job, Task()) as first, checked_out(job, Task()) as second:
        file = second[UP].folder / "src/Up.jl"
        assert first[UP].folder != second[UP].folder
        assert first[APP].folder != second[APP].folder
        made, text = file.stat().st_ctime_ns, file.read_text()
    with checked_out(job, Task()) as third:
        assert (third[UP].folder, file.stat().st_ctime_ns) == (second[UP].folder, made)
        file.write_text(text.upper())
    with checked_out(job, Task()):
        assert file.read_text() == text


def test_a_job_gets_the_folders_that_it_had_last_though_others_are_free(job):
    with checked_out(job, Task(setup="1")) as other, checked_out(job, Task()) as first:
        assert other[APP].folder != first[APP].folder
    assert not first[APP].folder.exists()
    with checked_out(job, Task()) as again:
        assert [each.root for each in again.values()] == [each.root for each in first.values()]


def test_a_patch_must_give_the_tree_that_the_job_names(job, world):
    base = checkout(world, "Up")
    world.commit("Up.jl", {"NEWS.md": "news\n"})
    patch = subprocess.check_output(["git", "-C", world.path("Up.jl"), "diff", base.commit])

    def with_up(**changes):
        checkouts = job.checkouts | {"Up": base.model_copy(update=changes)}
        return checked_out(job.model_copy(update={"checkouts": checkouts}), Task())

    with pytest.raises(Unavailable, match="the job names 1111"), with_up(tree="1" * 40):
        pass
    with with_up(patch=patch, tree=checkout(world, "Up").tree) as sources:
        assert (sources[UP].folder / "NEWS.md").read_text() == "news\n"


def test_only_sources_leave_a_project_file(world):
    clean = "# A comment.\n" + project("App", deps={"Up": "1"})
    pinned = f'\ufeff{clean}\n[sources]\nUp = {{path = "../Up"}}\n'
    world.commit("App.jl", package("App") | {"Project.toml": pinned})
    with checked_out(environment(world, "App"), Task()) as sources:
        assert (sources[APP].folder / "Project.toml").read_text() == clean


def test_an_environment_that_develops_the_subject_is_led_to_the_jobs_packages(job):
    with checked_out(job, Task()) as sources:
        written = tomllib.loads((sources[APP].folder / "Project.toml").read_text())
        assert written["sources"] == {"Up": {"path": str(sources[UP].folder)}}
