"""The packages and versions that a question names."""

from typing import NamedTuple

from lockstep.errors import BadInput
from lockstep.julia.compat import ANY, Compat
from lockstep.julia.registry.registries import Package, Registries
from lockstep.julia.release import Release, Requirement
from lockstep.julia.stdlibs import stdlibs
from lockstep.julia.version import Version


class Asked(NamedTuple):
    release: Release
    modelled_on: Version | None = None  # where it does not exist: whose needs it is given


def asked_release(registries: Registries, julia: Version, typed: str) -> Asked:
    """`Name` is its latest version. `Name@V` need not exist yet."""
    name, at, text = typed.partition("@")
    package = _package(registries, julia, name)
    if not package.releases or not (at or package.latest):
        raise BadInput(f"{package.name} has no version that is not yanked.")
    try:
        version = Version.parse(text) if at else None
    except ValueError as error:
        raise BadInput(f"{typed}: {error}.", f"Write it as {package.name}@1.2.3.") from error
    if release := package.release(version) if version else package.latest:
        return Asked(release)
    assert version
    earlier = [each for each in package.releases if each.version[:4] <= version[:4]]
    model = max(earlier or package.releases[:1], key=lambda each: (not each.yanked, each.version))
    return Asked(model._replace(version=version, tree=None, yanked=False), model.version)


def asked_requirement(registries: Registries, julia: Version, typed: str) -> Requirement:
    """`Name`, or `Name@` and a `[compat]` entry."""
    name, at, text = typed.partition("@")
    package = _package(registries, julia, name)
    try:
        compat = Compat.parse(text) if at and text.strip() != "*" else ANY
    except ValueError as error:
        raise BadInput(
            f"{typed}: {error}.",
            f"Write a [compat] entry: {package.name}@1.2, or {package.name}@=1.2.3 for just that.",
        ) from error
    return Requirement(package.name, package.uuid, compat)


def _package(registries: Registries, julia: Version, name: str) -> Package:
    bare = name.strip().removesuffix(".jl")
    if not registries.named(bare):
        for each in stdlibs(julia).values():
            if each.name == bare:
                return Package(each.name, each.uuid, None, "", (each,))
    return registries.find(name)
