"""A job's artifacts: supplying those that no server has, and proving which ones were loaded."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from lockstep.errors import Unavailable
from lockstep.host.machine import platform_here
from lockstep.job.document import Loaded, Result
from lockstep.julia import artifacts
from lockstep.julia.artifacts import Binding

if TYPE_CHECKING:
    from lockstep.job.workspace import Workspace

# How Julia says that it could not get an artifact while a package was loading.
_MISSING = re.compile(
    r"""Artifact "[^"\n]+" (?:was not (?:found|installed)|is a lazy artifact)[^\n]*"""
    r"""|Unable to automatically [\w/]+ (?:artifact )?'[^'\n]+'[^\n]*"""
)
_UNAVAILABLE = 69
_IS_AVAILABLE = f"""
jll = Base.require(Base.PkgId(Base.UUID(ARGS[1]), ARGS[2]))
jll.is_available() || exit({_UNAVAILABLE})
"""


def supply(packages: Mapping[str, Path], depot: Path) -> None:
    """Gives `depot` the artifacts of bumped JLLs, by name and folder, that are on this machine."""
    for name, folder in packages.items():
        bindings = artifacts.read_bindings(folder) if name.endswith("_jll") else []
        suited = [each for each in bindings if each.suits(platform_here())]
        if bindings and not suited:
            raise Unavailable(
                f"The {name} that was given has no artifact for {platform_here()}.",
                "Give a build for it too, or leave out this suite.",
            )
        available = [each for each in suited if _copied(name, each, depot) or _has_url(each)]
        if suited and not available:
            where = "".join(f" or at {url}" for url in suited[0].urls)
            raise Unavailable(
                f"The artifact {suited[0].name} ({suited[0].tree}) of {name} is not in a depot "
                f"of this machine{where}.",
                f"Give it as {name}=TARBALL; a remote runner needs the tarball's URL.",
            )


def _copied(package: str, binding: Binding, depot: Path) -> bool:
    target = depot / "artifacts" / binding.tree
    if target.exists():
        return True
    folders = list(artifacts.copies(binding.tree))
    if whole := next((f for f in folders if artifacts.tree_hash(f) == binding.tree), None):
        artifacts.place(whole, target)
    elif folders:
        raise Unavailable(
            f"{folders[0]}, an artifact of {package}, has been changed since it was built.",
            f"Delete it, or test it as it is with {package}={folders[0]}.",
        )
    return bool(whole)


def _has_url(binding: Binding) -> bool:
    return any(
        not url.startswith("file://") or Path(unquote(url.removeprefix("file://"))).exists()
        for url in binding.urls
    )


def checked(result: Result, workspace: "Workspace") -> Result:
    """With what it says about artifacts. A failure for want of one is not the package's."""
    if result.status == "finished" and not result.is_clean:
        said = "\n".join([result.error, *(each.message for each in result.failures)])
        missing = _MISSING.search(said)
        if why := (missing[0] if missing else _unselected(workspace)):
            facts = {"status": "infra", "itemised": False, "unloadable": None, "error": why}
            return result.model_copy(update=facts)
    loaded = tuple(each.model_copy(update={"diverted": _diverted(each)}) for each in result.loaded)
    return result.model_copy(update={"loaded": loaded})


def _unselected(workspace: "Workspace") -> str:
    """Builds are often tagged, as with a version of LLVM, and only the JLL knows which it wants."""
    for uuid in workspace.environment.watched:
        source = workspace.sources.get(uuid)
        if source and (source.folder / "src/wrappers").is_dir():
            asked = workspace.script(_IS_AVAILABLE, [uuid, source.package.name])
            if asked.exit_code == _UNAVAILABLE:
                return (
                    f"The {source.package.name} that was given has no artifact that suits "
                    f"{platform_here()}, Julia {workspace.julia.version} and its preferences."
                )
    return ""


def _diverted(package: Loaded) -> str:
    """A depot names each artifact's folder for its content, so a path proves what was loaded."""
    if not (package.expected and package.name.endswith("_jll")):
        return ""
    trees = {each.tree for each in artifacts.read_bindings(Path(package.path))}
    foreign = [path for path in package.artifacts if trees.isdisjoint(Path(path).parts)]
    if trees and foreign:
        return f"A preference or an override points {package.name} at {foreign[0]}."
    if trees and not package.artifacts and Path(package.path, "src/wrappers").is_dir():
        return f"{package.name} selected no artifact, for this platform and its preferences."
    return ""
