"""Jobs made by hand from a world's repositories."""

import hashlib
import tomllib

import psutil

from lockstep.job import worker
from lockstep.job.document import Checkout, Developed, Environment, Job, Needed, Pinned, Task
from lockstep.job.install.depot import Depots
from lockstep.job.install.pkg_image import PkgImage
from lockstep.julia.toolchain import find_julia
from tests.support.world import INTERPRETED, git, uuid_of


def checkout(world, name):
    folder = world.path(f"{name}.jl")
    commit, tree = git(folder, "rev-parse", "main", "main^{tree}").split()
    return Checkout(url=str(folder), commit=commit, tree=tree)


def pin(world, name, version):
    versions = tomllib.loads((world.registry / name / "Versions.toml").read_text())
    tree = versions[version]["git-tree-sha1"]
    return Pinned(name=name, uuid=uuid_of(name), version=version, tree=tree)


def environment(world, subject, *, developed=(), pinned=(), needed=None, julia="1.12"):
    """The main branches of `subject` and `developed`, with all but the subject watched."""
    subject, *others = packages = [
        Developed(name=name, uuid=uuid_of(name), checkout=name) for name in (subject, *developed)
    ]
    needed = {"Test": None, **(needed or {})}
    return Environment(
        julia=julia,
        registries=(str(world.registry),),
        checkouts={each.name: checkout(world, each.name) for each in packages},
        subject=subject,
        developed=others,
        pinned=pinned,
        needed=[Needed(name=n, uuid=uuid_of(n), compat=bound) for n, bound in needed.items()],
        watched=[each.uuid for each in (*others, *pinned)],
    )


def job_of(environment, baseline=None, **task):
    task.setdefault("julia_args", INTERPRETED)
    key = hashlib.sha256(repr((environment, task)).encode()).hexdigest()[:16]
    return Job(key=key, label="toy", environment=environment, baseline=baseline, task=Task(**task))


def run(environment, baseline=None, **task):
    job = job_of(environment, baseline, **task)
    log = worker.job_folder(job.id) / "log.txt"
    result = worker.run(job, log)
    print(log.read_text(errors="replace")[-6000:], result)  # shown when a test fails
    return result


def make_pkg_image(world, julia):
    """Where this machine lacks it. One job traces the methods, and the next compiles them."""
    depots = Depots.make(world.root / "scratch", (), {})
    if not any(PkgImage.of(find_julia(julia), depots).folder.glob("compiled/*/*/*.ji")):
        world.add("App")
        for _ in range(2):
            assert run(environment(world, "App", julia=julia), julia_args=()).is_clean


def failed(result):
    return [(*failure.testset, failure.expression) for failure in result.failures]


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
