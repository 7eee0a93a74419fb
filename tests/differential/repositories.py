"""Lays a drawn ecosystem out on disk: git repositories, a registry and a lockstep manifest."""

import posixpath

import tomlkit

from tests.differential.design import LOW, SIBLING, UP
from tests.differential.packages import EXTRA, Packages
from tests.differential.suites import OTHER_PROJECT, suite_files, suite_needs
from tests.support.world import STDLIBS, World, git, uuid_of, write

_UUIDS = STDLIBS | {"Pkg": "44cfe95a-1eb2-52ea-b672-e2afdf69b78f"}
_UP_REPO, _SIBLING_FOLDER = "Up.jl", "lib/UpCore"
_JULIA_VERSIONS = {"1.10": "1.10.4", "1.12": "1.12.5"}


class Repositories:
    """Before any change; or, given `released`, as if that state were all that had ever been.

    Plain Pkg is asked about the second kind, where no old release or bound can lead it astray.
    """

    def __init__(self, root, ecosystem, change=None, *, released=False):
        self.world, self._ecosystem = World(root), ecosystem
        self.world.manifest |= {
            "julia": [ecosystem.julia],
            "runners": {"local": {"kind": "local", "max_jobs": 1}},
        }
        self._packages = Packages(ecosystem, change, released=released)
        self._homes = {}  # each package's repository and folder
        self._commit_upstream(self._packages, "main")
        self._register_upstream()
        apps = {each.name for each in ecosystem.dependents}
        between = {each.intermediate.name for each in ecosystem.dependents if each.intermediate}
        for name in self._packages:
            if name not in {UP, SIBLING, *apps, *between}:
                self._commit_alone(name, member=False, registered=True)
        for dependent in ecosystem.dependents:
            self._commit_dependent(dependent)

    def propose(self, change):
        """Makes the change as a maintainer would, and returns lockstep's arguments for it."""
        packages, repo = Packages(self._ecosystem, change), self.world.path(_UP_REPO)
        if change.form == "release":
            self._commit_upstream(packages, "main")
            self._register_upstream()
            return [f"{name}@{change.version}" for name in (UP, SIBLING) if name in packages]
        pins = {}
        if LOW in packages and packages[LOW] != self._packages[LOW]:
            self.world.commit("Low.jl", _files(packages[LOW]), branch=change.name)
            pins[LOW] = {"url": str(self.world.path("Low.jl")), "rev": change.name}
        if change.form == "branch":
            self._commit_upstream(packages, change.name, pins)
            return [f"{UP}={repo}#{change.name}"]
        clone = self.world.root / change.name
        git(self.world.root, "clone", repo, clone)
        write(clone, self._upstream_files(packages, pins))
        return [f"{UP}={clone}"]

    def _upstream_files(self, packages, pins):
        upstream, tables, files = self._ecosystem.upstream, {}, {}
        self._homes[UP] = (_UP_REPO, upstream.folder)
        if upstream.sibling:
            self._homes[SIBLING] = (_UP_REPO, _SIBLING_FOLDER)
            files = _under(_SIBLING_FOLDER, _files(packages[SIBLING]))
            path = posixpath.relpath(_SIBLING_FOLDER, upstream.folder or ".")
            if upstream.sibling in ("[sources]", "workspace"):
                pins = pins | {SIBLING: {"path": path}}
            if upstream.sibling == "workspace" and not upstream.folder:
                tables["workspace"] = {"projects": [path]}
        tables |= {"sources": pins} if pins else {}
        return files | _under(upstream.folder, _files(packages[UP], tables))

    def _commit_upstream(self, packages, branch, pins=None):
        self.world.commit(_UP_REPO, self._upstream_files(packages, pins or {}), branch=branch)

    def _register_upstream(self):
        for name in (UP, SIBLING):
            if name in self._homes:
                self.world.register(*self._homes[name])

    def _commit_alone(self, name, *, member, registered):
        self._homes[name] = (f"{name}.jl", "")
        self.world.commit(f"{name}.jl", _files(self._packages[name]), member=member)
        if registered:
            self.world.register(f"{name}.jl")

    def _commit_dependent(self, dependent):
        repo, between = f"{dependent.name}.jl", dependent.intermediate
        files = suite_files(dependent, self._packages, self._ecosystem.number, self.world.root)
        files |= self._packages[dependent.name].files()
        pins = {UP: self._at_main(UP)} if dependent.pins_upstream else {}
        if between and between.place in ("sibling", "test helper"):
            folder = f"{'lib' if between.place == 'sibling' else 'test'}/{between.name}"
            files |= _under(folder, _files(self._packages[between.name]))
            pins[between.name] = {"path": folder}
        elif between:
            self._commit_alone(between.name, member=between.ours, registered=between.registered)
            if not between.registered:
                pins[between.name] = self._at_main(between.name)
        projects = self._projects(dependent, pins)
        files |= {path: tomlkit.dumps(toml) for path, toml in projects.items()}
        if dependent.manifest:
            listed = projects.get(dependent.manifest.replace("Manifest", "Project"))
            names = (listed or projects[dependent.project_file]).get("deps", {})
            files[dependent.manifest] = self._manifest(dependent, names, pins)
        if "preferences" in dependent.habits:
            files["LocalPreferences.toml"] = f'[{dependent.name}]\nmode = "fast"\n'
        self.world.commit(repo, _under(dependent.folder, files))
        if between and between.place == "sibling":
            self.world.register(repo, posixpath.join(dependent.folder, "lib", between.name))
        can_register = dependent.project_file == "Project.toml" and (
            between is None or between.registered
        )
        if dependent.registered and can_register:
            self.world.register(repo, dependent.folder)

    def _at_main(self, name):
        repo, folder = self._homes[name]
        pin = {"url": str(self.world.path(repo)), "rev": "main"}
        return pin | ({"subdir": folder} if folder else {})

    def _projects(self, dependent, pins):
        """The dependent's project files, by path."""
        app, between = self._packages[dependent.name], dependent.intermediate
        if between and between.place == "outside by manifest":
            pins = {name: pin for name, pin in pins.items() if name != between.name}
        needs = suite_needs(dependent, self._packages)
        for_tests = needs + ["Pkg"] * bool(dependent.switch)
        itself = {app.name: {"path": "."}}

        def bounds(names):
            return app.bounds(name for name in names if name not in (*_UUIDS, app.name))

        def subproject(names, pinned):
            sources = {name: _from("sub", pin) for name, pin in pinned.items() if name in names}
            return _tidy({"deps": _uuids(names), "compat": bounds(names), "sources": sources})

        root, projects, members = app.project(), {}, []
        if dependent.test_project == "extras":
            extras = [name for name in for_tests if name not in app.deps]
            root |= {"extras": _uuids(extras), "targets": {"test": extras}}
            root["compat"] = bounds(extras) | root["compat"]
        elif dependent.test_project == "workspace":
            members.append("test")
            projects["test/Project.toml"] = subproject([app.name, *for_tests], pins | itself)
        else:
            projects["test/Project.toml"] = subproject(for_tests, pins)
        other = f"{OTHER_PROJECT}/Project.toml"
        if dependent.switch == "develop":
            projects[other] = subproject([*needs, EXTRA], {})
        elif dependent.switch in ("workspace", "[sources]"):
            projects[other] = subproject([app.name, *needs, EXTRA], itself)
            members += [OTHER_PROJECT] * (dependent.switch == "workspace")
        listed = {*app.deps, *root.get("extras", {})} - root.get("weakdeps", {}).keys()
        root["sources"] = {name: pin for name, pin in pins.items() if name in listed}
        root["workspace"] = {"projects": members} if members else {}
        return projects | {dependent.project_file: _tidy(root)}

    def _manifest(self, dependent, names, pins):
        """Fixes the versions of `names` and their dependencies. Pkg adds the standard libraries."""
        entries, waiting = {}, [name for name in names if name not in _UUIDS]
        while waiting:
            package = self._packages[waiting.pop()]
            entry = {"uuid": uuid_of(package.name), "version": package.version}
            pin = pins.get(package.name, {})
            if "path" in pin:
                entry |= _from(posixpath.dirname(dependent.manifest), pin)
            else:
                repo, folder = self._homes[package.name]
                entry["git-tree-sha1"] = git(self.world.path(repo), "rev-parse", f"main:{folder}")
                entry |= {f"repo-{key}": value for key, value in pin.items()}
            entries[package.name] = [entry | _tidy({"deps": sorted(package.deps)})]
            waiting += package.deps
        about = {"julia_version": _JULIA_VERSIONS[self._ecosystem.julia], "manifest_format": "2.0"}
        return tomlkit.dumps(about | {"deps": entries})


def _files(package, tables=None):
    return package.files() | {"Project.toml": tomlkit.dumps(package.project() | (tables or {}))}


def _under(folder, files):
    return {posixpath.join(folder, path): text for path, text in files.items()}


def _from(folder, pin):
    """A pin of the package's root project, as a project one folder down would write it."""
    return {"path": posixpath.normpath(f"../{pin['path']}")} if folder and "path" in pin else pin


def _uuids(names):
    return {name: _UUIDS.get(name) or uuid_of(name) for name in names}


def _tidy(toml):
    return {key: value for key, value in toml.items() if value}
