"""A made-up ecosystem on disk: Julia packages in git repositories, a registry and a manifest."""

import json
import subprocess
import sys
import tomllib
import uuid
from dataclasses import dataclass
from pathlib import Path

import tomlkit
import yaml

# On packages this small, compiling would take three quarters of a job's time.
INTERPRETED = ["--compile=min", "-O0"]
FROM_SOURCE = [*INTERPRETED, "--compiled-modules=existing"]  # Julia 1.10 lacks this
STDLIBS = {
    "Artifacts": "56f22d72-fd6d-98f1-02f0-08ddc0907c33",
    "Test": "8dfed614-e22c-5e08-85e1-65c5234f0b40",
    "Distributed": "8ba89e20-285c-5b6f-9357-94700520ee1b",
    "LinearAlgebra": "37e2e46d-f89d-539d-b4ee-838fcccc9c8e",
    "TOML": "fa267f1f-6049-4f14-aa54-33bafae1ed76",
}


def uuid_of(name):
    return STDLIBS.get(name) or str(uuid.uuid5(uuid.NAMESPACE_URL, name))


def project(name=None, version="1.0.0", deps=None, weak=None, extras=None, julia=None, **tables):
    """A project file. `deps`, `weak` and `extras` map names to a bound or None."""
    toml = {"name": name, "uuid": uuid_of(name), "version": version} if name else {}
    compat = {"julia": julia} if julia else {}
    for section, bounds in {"deps": deps, "weakdeps": weak, "extras": extras}.items():
        if bounds:
            toml[section] = {each: uuid_of(each) for each in bounds}
            compat |= {each: bound for each, bound in bounds.items() if bound}
    if extras:
        toml["targets"] = {"test": list(extras)}
    return tomlkit.dumps(toml | ({"compat": compat} if compat else {}) | tables)


def package(name, version="1.0.0", deps=None, *, code="", tests="@test true", at="", **rest):
    """The files of a package that imports its dependencies."""
    rest["extras"] = {"Test": None, **rest.get("extras", {})}
    imports = "".join(f"import {each}\n" for each in deps or {})
    files = {
        "Project.toml": project(name, version, deps, **rest),
        f"src/{name}.jl": f"module {name}\n{imports}{code}\nend\n",
        "test/runtests.jl": f'using Test, {name}\n@testset "{name}" begin\n{tests}\nend\n',
    }
    return {f"{at}/{path}" if at else path: text for path, text in files.items()}


def git(folder, *args):
    identity = ["-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.invalid"]
    command = ["git", *identity, "-c", "maintenance.auto=false", "-C", folder, *args]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(folder, files):
    for path, content in files.items():
        target = Path(folder, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            target.unlink()
        else:
            target.write_bytes(content if isinstance(content, bytes) else content.encode())


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


def lockstep(*args, cwd=None):
    command = [sys.executable, "-m", "lockstep", *map(str, args)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return Run(done.returncode, done.stdout, done.stderr)


class World:
    def __init__(self, root):
        self.root = root
        self.registry = root / "registry"
        self.manifest = {"name": "toy", "registries": ["registry"], "julia": ["1.12"], "repos": {}}
        index = f'name = "Toy"\nuuid = "{uuid_of("Toy")}"\n\n[packages]\n'
        write(self.registry, {"Registry.toml": index})

    def path(self, repo):
        return self.root / "repos" / repo

    def add(self, name, *args, registered=True, member=True, **options):
        """A repository `name`.jl holding one package, as `package` takes it."""
        self.commit(f"{name}.jl", package(name, *args, **options), member=member)
        if registered:
            self.register(f"{name}.jl")

    def commit(self, repo, files, *, branch="main", message="Change", member=True):
        """Commits to a branch, made from main if it is new, and leaves main checked out."""
        folder = self.path(repo)
        if not folder.exists():
            folder.mkdir(parents=True)
            git(folder, "init", "-b", "main")
            if member:
                self.manifest["repos"][repo] = {"url": f"repos/{repo}"}
        if branch != "main":
            git(folder, "switch", *([] if branch in self.branches(repo) else ["-c"]), branch)
        write(folder, files)
        git(folder, "add", "--all")
        git(folder, "commit", "-m", message)
        sha = git(folder, "rev-parse", "HEAD")
        git(folder, "switch", "main")
        return sha

    def branches(self, repo):
        return git(self.path(repo), "branch", "--format=%(refname:short)").split()

    def show(self, repo, path, rev="main"):
        return git(self.path(repo), "show", f"{rev}:{path}")

    def register(self, repo, subdir="", rev="main"):
        """Registers the version that the project file states."""
        toml = tomllib.loads(self.show(repo, f"{subdir}/Project.toml".lstrip("/"), rev))
        name, version = toml["name"], toml["version"]
        folder = self.registry / name
        if not folder.exists():
            about = {"name": name, "uuid": toml["uuid"], "repo": str(self.path(repo))}
            write(
                folder,
                {"Package.toml": tomlkit.dumps(about | ({"subdir": subdir} if subdir else {}))},
            )
            entry = f'{toml["uuid"]} = {{ name = "{name}", path = "{name}" }}\n'
            _append(self.registry / "Registry.toml", entry)
        tree = git(self.path(repo), "rev-parse", f"{rev}:{subdir}")
        _append(folder / "Versions.toml", tomlkit.dumps({version: {"git-tree-sha1": tree}}))
        plain = version.partition("+")[0]
        for prefix, section in {"": "deps", "Weak": "weakdeps"}.items():
            deps = toml.get(section, {})
            bounds = {
                each: _registry_ranges(bound)
                for each, bound in toml.get("compat", {}).items()
                if each in deps or (each == "julia" and not prefix)
            }
            for file, table in {f"{prefix}Deps.toml": deps, f"{prefix}Compat.toml": bounds}.items():
                path = folder / file
                known = tomllib.loads(path.read_text()) if path.exists() else {}
                path.write_text(tomlkit.dumps(known | {plain: table}))

    def save(self):
        write(
            self.root,
            {"lockstep.yaml": yaml.safe_dump(self.manifest, allow_unicode=True, sort_keys=False)},
        )
        return self.root / "lockstep.yaml"

    def run(self, *args):
        """Runs the command line in the world's folder, with its manifest."""
        self.save()
        return lockstep(*args, cwd=self.root)


def _append(path, text):
    with path.open("a") as file:
        file.write(text)


def _registry_ranges(bound):
    from lockstep import Compat
    from lockstep.julia.version import LARGEST_PART, dotted

    return [
        f"{dotted(low)}-{dotted([part for part in high if part != LARGEST_PART]) or '*'}"
        for low, high in Compat.parse(bound).ranges
    ]
