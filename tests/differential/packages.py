"""The Julia packages of a drawn ecosystem, as they are before or after a change."""

from dataclasses import dataclass, field

from tests.differential.design import (
    ANY_VERSION,
    CACHES,
    LOW,
    RELEASED,
    SIBLING,
    UP,
    UPSTREAM,
)
from tests.support.world import uuid_of

EXTRA = "Extra"  # what a change, or a suite's other project, adds

_CACHE_FOLDERS = {
    "scratch space": 'joinpath(first(DEPOT_PATH), "scratchspaces", "{uuid}", "numbers")',
    "home": 'joinpath(homedir(), ".cache", "{name}")',
    "XDG cache": 'joinpath(get(ENV, "XDG_CACHE_HOME", joinpath(homedir(), ".cache")), "{name}")',
    "temporary folder": 'joinpath(tempdir(), "{name}")',
    "own folder": 'joinpath(dirname(@__DIR__), "generated")',
}
_REMEMBERED = """function remembered(compute, folder, name)
    path = joinpath(mkpath(folder), name)
    isfile(path) || write(path, string(compute()))
    return parse(Int, read(path, String))
end"""


@dataclass
class Package:
    name: str
    version: str = "1.0.0"
    upstream_bound: str = "1"
    deps: dict[str, str] = field(default_factory=dict)
    weak: dict[str, str] = field(default_factory=dict)
    extensions: dict[str, list[str]] = field(default_factory=dict)
    code: list[str] = field(default_factory=list)
    init: list[str] = field(default_factory=list)
    build: list[str] = field(default_factory=list)
    other_files: dict[str, str] = field(default_factory=dict)

    def bounds(self, names):
        return {name: self.upstream_bound if name in (UP, SIBLING) else "1" for name in names}

    def depend(self, *names):
        self.deps = self.bounds(names) | self.deps

    def extend(self, title, triggers, code):
        name = f"{self.name}{title.capitalize()}Ext"
        self.weak |= self.bounds(triggers)
        self.extensions[name] = list(triggers)
        imports = ", ".join([self.name, *triggers])
        self.other_files[f"ext/{name}.jl"] = f"module {name}\nimport {imports}\n{code}\nend\n"

    def hold(self, holder, name, value):
        """Defines the function `name`, which gives what the expression `value` gave."""
        constant = name.upper()
        if holder in CACHES:
            folder = _CACHE_FOLDERS[holder].format(name=self.name, uuid=uuid_of(self.name))
            self.code += [_REMEMBERED] * (_REMEMBERED not in self.code)
            self.code.append(f'{name}() = remembered(() -> {value}, {folder}, "{name}")')
        elif holder == "function":
            self.code.append(f"{name}() = {value}")
        elif holder == "constant":
            self.code += [f"const {constant} = {value}", f"{name}() = {constant}"]
        elif holder == "init":
            self.code += [f"const {constant} = Ref(0)", f"{name}() = {constant}[]"]
            self.init.append(f"{constant}[] = {value}")
        elif holder == "build":
            line = f'string("{name}() = ", {value})'
            self.build.append(f'write(joinpath(@__DIR__, "{name}.out.jl"), {line})')
            self.code.append(f'include("../deps/{name}.out.jl")')
        else:
            self.other_files[f"data/{name}.txt"] = value
            text = f'read(joinpath(@__DIR__, "../data/{name}.txt"), String)'
            self.hold("constant", name, f"parse(Int, {text})")

    def project(self):
        weak = {name: bound for name, bound in self.weak.items() if name not in self.deps}
        tables = {
            "deps": {name: uuid_of(name) for name in self.deps},
            "weakdeps": {name: uuid_of(name) for name in weak},
            "extensions": self.extensions,
            "compat": self.deps | weak | {"julia": "1.10"},
        }
        about = {"name": self.name, "uuid": uuid_of(self.name), "version": self.version}
        return about | {key: table for key, table in tables.items() if table}

    def files(self):
        """All but the project file."""
        imports = [f"import {name}" for name in self.deps]
        init = ["function __init__()", *self.init, "end"] if self.init else []
        module = [f"module {self.name}", *imports, *self.code, *init, "end"]
        files = {f"src/{self.name}.jl": lines(module), ".gitignore": "*.out.jl\ngenerated/\n"}
        if self.build:
            files["deps/build.jl"] = lines([*imports, *self.build])
        return files | self.other_files


def lines(parts):
    return "".join(f"{part}\n" for part in parts)


class Packages(dict):
    """By name. `imports` has what a suite must import for each route, and for each dependent.

    With `released`, they are as their maintainers leave them once the change is out: with every
    bound lifted that they can lift.
    """

    def __init__(self, ecosystem, change=None, *, released=False):
        self.imports = {}
        self._number, self._released = ecosystem.number, released
        self._add_upstream(ecosystem.upstream, change)
        for dependent in ecosystem.dependents:
            self._add_dependent(dependent, change and change.faults.get(dependent.name))

    def _add(self, name, **about):
        return self.setdefault(name, Package(name, **about))

    def _side(self, title):
        """An empty package, to trigger an extension."""
        return self._add(f"Side{title.capitalize()}").name

    def _add_upstream(self, upstream, change):
        version = change.version if change else RELEASED
        version = version.removesuffix("-DEV") if self._released else version
        up = self._add(UP, version=version)
        self._add(EXTRA)
        if upstream.sibling:
            self._add(SIBLING, version=version)
            exact = "=" * (upstream.sibling == "exact bound")
            up.deps[SIBLING] = exact + version.removesuffix("-DEV")
        if upstream.has_low:
            up.depend(self._add(LOW).name)
        if change:
            up.code.append(f"{change.name}() = nothing")
            up.depend(*[EXTRA] * change.adds_dependency)

    def _add_dependent(self, dependent, fault):
        bound = ANY_VERSION if self._released else dependent.bound
        app = self._add(dependent.name, upstream_bound=bound)
        self.imports[app.name] = []
        if dependent.trouble == "cannot be loaded":
            app.code.append('error("libmissing is not in ", @__DIR__)')
        elif dependent.trouble == "cannot be installed":
            app.deps[EXTRA] = "9"
        elif dependent.trouble == "upstream bug":
            is_fixed = bool(fault and fault.kind == "fix")
            self[UP].code.append(f"works_for_{app.name}() = {str(is_fixed).lower()}")
            self.imports[app.name].append(UP)
        if dependent.relation == "dependency":
            app.depend(UP)
        if between := dependent.intermediate:
            bound = ANY_VERSION if self._released and between.ours else between.bound
            self._add(between.name, upstream_bound=bound).depend(UP)
            if between.place in ("sibling", "outside by manifest"):
                app.depend(between.name)
        for route in dependent.routes:
            kind = fault.kind if fault and fault.route == route else None
            self._add_route(dependent, route, kind)
        self._add_hazard(dependent, broken=bool(fault and fault.kind == "quiet"))
        if "failing extension of the upstream" in dependent.habits:
            side = self._side(f"{app.name}old")
            self[UP].extend(f"{app.name}old", [side], '__init__() = error("no such device")')
            self.imports[app.name].append(side)

    def _add_route(self, dependent, route, fault):
        value = {
            "wrong number": str(self._number + 1),
            "throws": 'error("no longer supported")',
            "exits": "exit(3)",
            "deprecation": f'(Base.depwarn("It will go.", :{route.name}); {self._number})',
        }.get(fault, str(self._number))
        name, needed = route.name + "_renamed" * (fault == "removed"), []
        for hop in route.hops:
            package, triggers = self[hop.package], []
            is_weak = dependent.relation == "weak" and hop.package == dependent.name
            if is_weak and needed[0] in UPSTREAM:
                triggers = needed
            else:
                package.depend(*needed)
            if hop.holder == "extension":
                triggers = triggers or [self._side(f"{route.name}{hop.package}")]
                package.code.append(f"function {name} end")
                imports = [f"import {each}" for each in needed if each not in triggers]
                package.extend(
                    name, triggers, lines([*imports, f"{hop.package}.{name}() = {value}"])
                )
            else:
                package.hold(hop.holder, name, value)
            name, needed = route.name, [hop.package, *triggers]
            value = f"{hop.package}.{name}()"
        # A suite that reaches only the sibling would not be a test of Up.
        also = [UP] if dependent.relation in ("weak", "test") else []
        self.imports[route.name] = list(dict.fromkeys([*needed, *also]))

    def _add_hazard(self, dependent, *, broken):
        app, up, hazard = self[dependent.name], self[UP], dependent.quiet_hazard
        hook = f"hook_for_{app.name}"
        if hazard is None:
            return
        if hazard == "overwritten method":
            up.code.append(f"{hook}(::Int) = 0" if broken else f"function {hook} end")
            app.code.append(f"Up.{hook}(::Int) = 1")
            return
        side = self._side(f"{app.name}quiet")
        up.code += [] if broken else [f"{hook}() = 0"]
        if hazard == "extension of the upstream":
            up.extend(f"{app.name}quiet", [side], f"__init__() = Up.{hook}()")
            triggers = [side]
        else:
            triggers = [UP, side] if dependent.relation == "weak" else [side]
            app.extend("quiet", triggers, f"import Up\nUp.{hook}(::Int) = 1")
        # Plain Pkg has to be shown the extension that the real suite leaves out.
        if hazard != "extension that no test loads" or self._released:
            self.imports[app.name] += triggers
