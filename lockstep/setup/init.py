"""The files that `lockstep init` would add to a repository."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib import metadata
from pathlib import Path

from lockstep.ecosystem.manifest import read_manifest
from lockstep.ecosystem.repository import origin_of
from lockstep.errors import BadInput
from lockstep.forge.address import is_url, locate, slug
from lockstep.forge.github import GitHub
from lockstep.host import files
from lockstep.julia.project import FILE_NAMES, Project, parse_project
from lockstep.julia.registry.registries import Package, Registries
from lockstep.julia.toolchain import default_julia
from lockstep.runners import shipping
from lockstep.setup import first_manifest, workflows

MANIFEST = "lockstep.yaml"


@dataclass
class Scaffold:
    texts: dict[str, str | None] = field(default_factory=dict)  # None: there is such a file
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class InitRequest:
    folder: Path
    role: str
    packages: Sequence[str]
    registries: Sequence[str]
    control: str | None
    install: str | None
    most: int

    def scaffold(self) -> Scaffold:
        """Writes nothing, so that bad input leaves no half of it behind."""
        scaffold, path = Scaffold(), self.folder / MANIFEST
        existing = read_manifest(path) if path.is_file() else None
        install = self.install or (existing and existing.install) or _own_source()
        settings = {workflows.SOURCE: shipping.source(install) if install else ""}
        if self.role == "upstream":
            if not self.control:
                raise BadInput("An upstream needs a control repository.", "Give --control.")
            settings[workflows.CONTROL] = slug(self._control_url())
        elif _is_there(path):
            scaffold.texts[MANIFEST] = None
        else:
            scaffold.texts[MANIFEST] = self._manifest(install, scaffold.notes)
        if self.role == "pipeline":
            if not (project := self._project()):
                raise BadInput(f"{self.folder} holds no package.", "Run this in its checkout.")
            settings[workflows.ARGUMENTS] = f"{project.name}=."
        for name in workflows.ROLES[self.role]:
            place = f"{workflows.FOLDER}/{name}"
            is_new = not _is_there(self.folder / place)
            scaffold.texts[place] = workflows.filled(name, settings) if is_new else None
        if not install:
            scaffold.notes.append(
                f"Set `install` in the manifest, and {workflows.SOURCE} in the workflows, to the "
                "git URL or wheel of lockstep. --install does both."
            )
        return scaffold

    def _manifest(self, install: str, notes: list[str]) -> str:
        registries = Registries.open(self.registries or None)
        upstreams = [registries.find(name) for name in self.packages] or [self._own(registries)]
        shortlist = first_manifest.select(upstreams, registries, self.most)
        notes += shortlist.sentences
        control = "" if self.role == "pipeline" else self._control_url(upstreams)
        if not control and self.role != "pipeline":
            notes.append("Set `control` in the manifest to the URL of this repository.")
        places = [first_manifest.portable(each, self.folder) for each in registries.locations]
        return first_manifest.manifest_text(shortlist, places, default_julia(), control, install)

    def _project(self) -> Project | None:
        paths = (self.folder / name for name in FILE_NAMES if (self.folder / name).is_file())
        projects = (parse_project(files.read_bytes(p), p.name, str(p)) for p in paths)
        return next((each for each in projects if each.is_package), None)

    def _own(self, registries: Registries) -> Package:
        if not (project := self._project()):
            raise BadInput(
                f"{self.folder} holds no package.",
                "Name one, as in `lockstep init GPUCompiler`. "
                "A folder of clones needs no manifest: give it to any command as --repos.",
            )
        name, uuid = str(project.name), str(project.uuid)
        package = registries.package(uuid) or Package(name, uuid, None, "", ())
        return replace(package, repo=package.repo or origin_of(self.folder))

    def _control_url(self, upstreams: Sequence[Package] = ()) -> str:
        if self.control:
            return hosted_url(self.control, GitHub.from_environment())
        # In a package's checkout, `origin` may be someone's fork.
        project = self._project()
        own = (each.repo for each in upstreams if project and each.uuid == project.uuid)
        url = locate(next(filter(None, own), origin_of(self.folder)), self.folder)
        return url if is_url(url) else ""


def hosted_url(named: str, github: GitHub) -> str:
    url = github.url_of(named)
    if not github.hosts(url):
        raise BadInput(f"{url} is not a repository on GitHub.", "Write it as OWNER/NAME.")
    return url


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _own_source() -> str:
    """Where pip got this very lockstep, if a runner could get it there too."""
    record = json.loads(metadata.distribution("lockstep").read_text("direct_url.json") or "{}")
    if not is_url(url := record.get("url", "")):
        return ""
    if "vcs_info" in record:
        return f"{locate(url, Path())}#{record['vcs_info']['commit_id']}"
    return url if url.endswith(".whl") else ""
