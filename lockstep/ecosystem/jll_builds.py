"""A JLL before it is published: from tarballs or a folder to a package that binds them."""

import logging
import os
import posixpath
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import rtoml
import tomlkit

from lockstep import limits
from lockstep.ecosystem.ecosystem import Ecosystem
from lockstep.ecosystem.repository import Repository, is_git
from lockstep.ecosystem.unreleased import Candidate, Proposal
from lockstep.errors import BadInput, Unavailable
from lockstep.forge.address import is_url, locate
from lockstep.forge.git import Store
from lockstep.host import archive, download, files, paths
from lockstep.host.machine import Platform, platform_here
from lockstep.julia import artifacts
from lockstep.julia.artifacts import Binding
from lockstep.julia.project import Project
from lockstep.julia.registry.registries import Package
from lockstep.julia.version import Version

log = logging.getLogger(__name__)

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"  # every git knows it
TARBALL_BYTES = 8192 * limits.MIB
_TARBALL = r"\.(?:tgz|tar(?:\.(?:gz|xz|bz2|zst))?)"
# As BinaryBuilder names them: Foo.v1.2.3.x86_64-linux-gnu-cxx11.tar.gz
_BUILT = re.compile(rf"(?P<name>.+?)\.v(?P<version>\d+\.\d+\.\d+)\.(?P<triplet>.+){_TARBALL}")
_PRODUCT = re.compile(r'@init_\w+_product\(\s*\w+,\s*"([^"]+)"')
_SYSTEMS = {"linux": "linux", "apple": "macos", "w64": "windows", "unknown": "freebsd"}
_OWN_WRAPPER = "Make its wrapper with BinaryBuilder's --deploy=local, and give {0}=THAT_FOLDER."


class JLLBuild(NamedTuple):
    """The binaries for one platform."""

    spec: str
    package: str
    location: str  # a tarball's path or URL, or a folder

    def part(self, name: str) -> str | None:
        match = _BUILT.fullmatch(_file_name(self.location))
        return match[name] if match else None


def is_tarball(location: str) -> bool:
    return bool(re.search(f"{_TARBALL}$", _file_name(location)))


def _file_name(location: str) -> str:
    path = unquote(re.split("[?#]", location)[0]) if is_url(location) else location
    return posixpath.basename(path)


def named_builds(spec: str, package: str, location: str) -> list[JLLBuild]:
    """None where `location` is code, and not binaries."""
    folder = Path(location)
    if not package.endswith("_jll"):
        return []
    if is_tarball(location) and not folder.is_dir():
        return [JLLBuild(spec, package, location)]
    if not folder.is_dir() or is_git(location):
        return []
    if any(f'"{package}"'.encode() in each.read_bytes() for each in folder.rglob("*Project.toml")):
        return []
    tarballs = [JLLBuild(spec, package, str(each)) for each in sorted(folder.iterdir())]
    products = [each for each in tarballs if f"{each.part('name')}_jll" == package]
    return products or [JLLBuild(spec, package, location)]


def override_in(spec: str, package: str, location: str) -> list[JLLBuild]:
    """JLLWrappers prefers this folder to any artifact, and git is told to ignore it."""
    folder = Path(location, "override")
    is_used = package.endswith("_jll") and os.path.isdir(folder)  # noqa: PTH112 (long names)
    return [JLLBuild(spec, package, str(folder))] if is_used else []


def released_wrapper(
    store: Store, ecosystem: Ecosystem, package: Package, builds: Sequence[JLLBuild]
) -> Candidate:
    """For binaries that come with no code: that of the nearest release, as the next build."""
    named = {Version.parse(text) for each in builds if (text := each.part("version"))}
    if len(named) > 1:
        versions = " and ".join(map(str, sorted(named)))
        raise BadInput(f"The tarballs of {package.name} are of {versions}.", "Give one version.")
    releases = [each for each in package.releases if not each.yanked] or package.releases
    version = min(named, default=releases[-1].version.plain)
    release = ([each for each in releases if each.version.plain <= version] or releases[:1])[-1]
    taken = {each.version for each in package.releases}
    numbered = (Version.parse(f"{version}+{number}") for number in range(len(taken) + 1))
    version = next(v for v in numbered if not any(e.plain == v.plain and e >= v for e in taken))

    remote = store.remote(locate(str(package.repo), Path()))
    store.fetch_all(remote)
    if not (release.tree and store.has(release.tree)):
        raise Unavailable(
            f"{remote.url} does not hold {package.name} {release.version}.",
            _OWN_WRAPPER.format(package.name),
        )
    name = package.name + "-candidate" * (package.name in ecosystem.repos)
    code = Repository(name, remote.url, remote.head, "", remote).at(store, release.tree)
    path = _project(code, package.name).path
    toml = tomlkit.parse(files.decode(store.read(code.tree, [path])[path], path))
    toml["version"] = str(version)
    code = code.at(store, store.with_files(code.tree, {path: tomlkit.dumps(toml).encode()}))
    proposal = Proposal(builds[0].spec, package.name, code)
    return Candidate(code, (proposal,), None, (_project(code, package.name),))


def with_builds(store: Store, candidate: Candidate, builds: Sequence[JLLBuild]) -> Candidate:
    code = candidate.repo
    for project in candidate.moved:
        if own := [each for each in builds if each.package == project.name]:
            code = code.at(store, _rebound(store, code, project, own))
    if code is candidate.repo:
        return candidate
    proposals = tuple(replace(each, code=code) for each in candidate.proposals)
    return candidate._replace(repo=code, proposals=proposals)


def published_base(repo: Repository) -> str:
    """What a job's patch starts from. Wrappers are small, so one on this machine is sent whole."""
    is_jll = repo.packages and all(str(each.name).endswith("_jll") for each in repo.packages)
    return EMPTY_TREE if is_jll and not is_url(repo.url) else repo.commit


def warn_of_overrides(name: str, uuid: str) -> None:
    for path in (depot / "artifacts/Overrides.toml" for depot in paths.julia_depots()):
        with suppress(BadInput, ValueError):  # Julia complains of a damaged one
            if uuid in rtoml.loads(files.read_text(path)):
                remedy = f"To test those binaries, give {name}=THEIR_FOLDER."
                log.warning("%s points %s elsewhere, and jobs ignore that. %s", path, name, remedy)


def _project(code: Repository, name: str) -> Project:
    if project := next((each for each in code.packages if each.name == name), None):
        return project
    raise BadInput(
        f"The release of {name} has no readable project file.", _OWN_WRAPPER.format(name)
    )


def _rebound(store: Store, code: Repository, project: Project, builds: Sequence[JLLBuild]) -> str:
    """Other platforms are left with no artifact, since the old one would pass for the new."""
    package, name = str(project.name), str(project.name).removesuffix("_jll")
    found = store.read(code.tree, [posixpath.join(project.folder, n) for n in artifacts.FILE_NAMES])
    path, data = next(iter(found.items()), ("", b""))
    bindings = artifacts.parse_bindings(data, f"{package}'s {path}")
    if not (old := [each for each in bindings if each.name == name]):
        raise BadInput(f"{package} binds no artifact {name}.", _OWN_WRAPPER.format(package))
    entries: dict[int, dict[str, Any]] = {}
    for build in builds:
        replaced, source = _replaced(build, old), _keep(build)
        _check_products(store, code, project, build, replaced, source["git-tree-sha1"])
        for binding in replaced:
            platform = {key: value for key, value in binding.entry.items() if key != "download"}
            if entries.setdefault(old.index(binding), platform | source) != platform | source:
                raise BadInput(f"{build.spec}: that platform is given twice.", "Give one build.")
    if not entries:
        platforms = ", ".join(each.part("triplet") or str(platform_here()) for each in builds)
        raise BadInput(f"{package} has no wrapper for {platforms}.", _OWN_WRAPPER.format(package))
    table = rtoml.loads(files.decode(data, path))
    new = [entry for _, entry in sorted(entries.items())]
    table[name] = new if isinstance(table[name], list) else new[0]
    override = posixpath.join(project.folder, "override/")
    dropped = dict.fromkeys(each for each in store.listing(code.tree) if each.startswith(override))
    return store.with_files(code.tree, {**dropped, path: tomlkit.dumps(table).encode()})


def _replaced(build: JLLBuild, old: Sequence[Binding]) -> list[Binding]:
    """Those of its triplet, or else of its system and processor. A folder is this machine's."""
    triplet = build.part("triplet") or ""
    if same := [each for each in old if triplet and triplet in _triplets(each)]:
        return same
    if "+" in triplet:  # a tag, such as llvm_version+18, for which no other build will do
        return []
    arch, vendor, *_ = *triplet.split("-"), ""
    platform = Platform(_SYSTEMS.get(vendor, vendor), arch) if vendor else platform_here()
    libc = "musl" if "musl" in triplet else "glibc"
    return [each for each in old if each.suits(platform) and each.entry.get("libc", libc) == libc]


def _triplets(binding: Binding) -> Iterator[str]:
    for url in binding.urls:
        if match := _BUILT.fullmatch(_file_name(url)):
            yield match["triplet"]


def _keep(build: JLLBuild) -> dict[str, Any]:
    """Puts it where local jobs look, and gives the keys that bind it."""
    with tempfile.TemporaryDirectory(prefix="lockstep-") as scratch:
        folder = tarball = Path(build.location)
        source: dict[str, Any] = {}
        if is_url(build.location):
            tarball, name = Path(scratch, "tarball"), f"The download of {build.location}"
            remedy = "Check that the URL can be read with no login."
            digest = download.save(build.location, tarball, TARBALL_BYTES, name=name, remedy=remedy)
            source["download"] = [{"url": build.location, "sha256": digest}]
        if not tarball.exists():
            raise BadInput(f"{build.package}: there is no file {tarball}.", "Check the path.")
        if not tarball.is_dir():
            (folder := Path(scratch, "artifact")).mkdir()
            try:
                archive.unpack(tarball, folder)
            except archive.Damaged as error:
                problem = f"{build.location} cannot be unpacked: {error}"
                raise BadInput(problem, "Check that it is a whole tarball.") from error
        tree = artifacts.tree_hash(folder)
        artifacts.place(folder, artifacts.unpublished_folder() / tree)
    return {"git-tree-sha1": tree, **source}


def _check_products(
    store: Store,
    code: Repository,
    project: Project,
    build: JLLBuild,
    replaced: Sequence[Binding],
    tree: str,
) -> None:
    """A wrapper that does not fit its binaries would fail dependents that are not at fault."""
    triplets = [triplet for each in replaced for triplet in _triplets(each)]
    paths = [posixpath.join(project.folder, f"src/wrappers/{each}.jl") for each in triplets]
    for text in store.read(code.tree, paths).values():
        for product in _PRODUCT.findall(text.decode(errors="replace")):
            path = artifacts.unpublished_folder() / tree / product.replace("\\\\", "/")
            if not path.exists():
                raise BadInput(
                    f"{build.location} has no {product}, which {build.package}'s wrapper uses.",
                    f"If its products have changed: {_OWN_WRAPPER.format(build.package)}",
                )
