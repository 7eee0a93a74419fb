"""A dependent's test files."""

from lockstep.julia.literal import julia_string
from tests.differential.design import UP, WORKERS
from tests.differential.packages import EXTRA, lines

OTHER_PROJECT = "examples"

# Plain Pkg's runs are compared by the checks that held, which they leave in a file.
_HELD = """function held(name, ok=true)
    ok && haskey(ENV, "HELD") && open(file -> println(file, name), ENV["HELD"], "a")
    return ok
end
"""
_THREE_TESTS = '@test held("{name}"){how}\n@test 1 + 1 == 2{how}\n@test isempty(""){how}'
_CHECKS = {
    "test": '@test held("{name}", {right})',
    "assert": '@assert {right} "unexpected number"\n@test held("{name}")',
    "loop length": 'for _ in 1:({number} + 12 - {value})\n@test held("{name}")\nend',
    "if": "if {right}\n{tests}\nend",
    "skip": "{skipped}",
    "broken": '@test held("{name}", {right}) broken=!({right})',
    "exit": "{right} || exit(0)\n{tests}",
    "catch": 'try\n@assert {right}\n{tests}\ncatch\n@warn "Not available."\nend',
}
_FLAGS = "--project=$(Base.active_project()) --check-bounds=yes"
_JULIA = f"$(Base.julia_cmd()) {_FLAGS}"
_ADD_WORKER = f"id = only(addprocs(1; exeflags=`{_FLAGS}`))"
_PROCESSES = {
    "main": "include({path})",
    "module": "@eval module Only_{name}\ninclude({path})\nend",
    "task": "wait(@async include({path}))",
    "child": f"run(`{_JULIA} $({{path}})`)",
    "child by path": f"""@test success(`$(joinpath(Sys.BINDIR, "julia")) --startup-file=no
        {_FLAGS} $({{path}})`)""",
    "worker": _ADD_WORKER
    + """
remotecall_fetch(Core.eval, id, Main, :(include($({path})); nothing))
rmprocs(id)""",
    "worker that hands back": _ADD_WORKER
    + """
remotecall_fetch(Core.eval, id, Main, :(using Test))
@testset "workers" begin
Test.record(Test.get_testset(), remotecall_fetch(Core.eval, id, Main, quote
    Test.push_testset(Test.DefaultTestSet("{name}.jl"))
    include($({path}))
    Test.pop_testset()
end))
end
rmprocs(id)""",
}
_HABITS = {
    "runs git": "@test success(`git -C $(@__DIR__) rev-parse HEAD`)",
    "random count": '@testset "samples" begin\nfor _ in 1:rand(5:40)\n@test rand() < 1\nend\nend',
    # The dice are loaded: only the second run misses a branch. With fair ones, a rerun may too.
    "random branch": """@testset "signs" begin
open(file -> write(file, "."), {runs}, "a")
for x in (filesize({runs}) == 2 ? [1, 2, 3] : [-1, 2, 3])
if x < 0
@test abs(x) == -x
else
@test abs(x) == x
end
end
end""",
    "random testset name": '@testset "n = $n" for n in rand(1:10_000, 2)\n@test n > 0\nend',
    "version in testset name": """@testset "with Up $(pkgversion(Up))" begin
@test pkgversion(Up) > v"1"
end""",
    "expects a first run": """spaces = mkpath(joinpath(first(DEPOT_PATH), "scratchspaces"))
for folder in (homedir(), tempdir(), spaces, @__DIR__)
@test !ispath(joinpath(folder, "{app}.started"))
touch(joinpath(folder, "{app}.started"))
end""",
    "leaves a read-only folder": """let folder = mkpath(joinpath(@__DIR__, "output"))
touch(joinpath(folder, "file"))
chmod(folder, 0o555)
end""",
    "known broken tests": "@test_broken 1 == 2\n@test_skip 1 == 3",
    "alarming output": """println("ERROR: LoadError: Unsatisfiable requirements detected")
@error "Test Failed" exception=ErrorException("as it should")
@test_throws DomainError sqrt(-1)""",
    "lints its project": """project_file = joinpath(pkgdir({app}), "{project_file}")
@test keys(get(Base.parsed_toml(project_file), "deps", Dict())) == Set([{deps}])""",
    "preferences": '@test Base.get_preferences(Base.PkgId({app}).uuid)["mode"] == "fast"',
}
_TROUBLES = {
    "failing test": '@testset "old" begin\n@test rand() > 1\nend',
    "throwing test": '@testset "old" begin\n@test isempty(read(joinpath(@__DIR__, "gone")))\nend',
    "upstream bug": '@testset "old" begin\n@test Up.works_for_{app}()\nend',
}
_CRASHES = {"uncaught error": "read(tempname())", "exit code": "exit(2)"}


def suite_needs(dependent, packages):
    """The packages that the suite imports, but for the dependent itself."""
    names = ["Test", *packages.imports[dependent.name]]
    for route in dependent.routes:
        names += packages.imports[route.name] + ["Distributed"] * (route.process in WORKERS)
    names += [UP] * ("version in testset name" in dependent.habits)
    return [name for name in dict.fromkeys(names) if name != dependent.name]


def suite_files(dependent, packages, number, root):
    app, needs = dependent.name, suite_needs(dependent, packages)
    facts = {
        "app": app,
        "runs": julia_string(root / f"{app}.runs"),
        "project_file": dependent.project_file,
        "deps": _quoted(sorted(packages[app].deps)),
    }
    files = {"test/held.jl": _HELD}
    head = [
        "using Test" + ", Distributed" * ("Distributed" in needs),
        f"import {', '.join([app, *packages.imports[app]])}",
        *["import Up"] * ("version in testset name" in dependent.habits),
        *[f"import {EXTRA}"] * bool(dependent.switch),
    ]
    body = [f"@test nameof({app}) == :{app}"]
    body += [_HABITS[habit].format(**facts) for habit in dependent.habits if habit in _HABITS]
    for route in dependent.routes:
        files[f"test/{route.name}.jl"] = _route_file(route, packages.imports[route.name], number)
        path = f'joinpath(Main.HERE, "{route.name}.jl")'
        body.append(_PROCESSES[route.process].format(name=route.name, path=path))
    body.append(_TROUBLES.get(dependent.trouble, "").format(**facts))
    if dependent.outer_testset:
        body = [f'@testset "{app}" begin', *body, "end"]
    suite = lines([*head, "const HERE = @__DIR__", *body, _CRASHES.get(dependent.trouble, "")])
    if not dependent.switch:
        return files | {"test/runtests.jl": suite}
    files |= {"test/suite.jl": suite, "test/switch.jl": _switch(dependent, needs)}
    start = 'include("switch.jl")'
    if dependent.switch_in_child:
        start = f'run(`{_JULIA} $(joinpath(@__DIR__, "switch.jl"))`)'
    return files | {"test/runtests.jl": start}


def _route_file(route, imports, number):
    value = f"{route.hops[-1].package}.{route.name}()"
    right = f"{value} == {number}"
    check = _CHECKS[route.check].format(
        name=route.name,
        number=number,
        value=value,
        right=right,
        tests=_THREE_TESTS.format(name=route.name, how=""),
        skipped=_THREE_TESTS.format(name=route.name, how=f" skip=!({right})"),
    )
    if route.own_testset:
        check = f'@testset "{route.name}" begin\n{check}\nend'
    held = '@isdefined(held) || include("held.jl")'
    return lines(["using Test", f"import {', '.join(imports)}", held, check])


def _switch(dependent, needs):
    develop = "Pkg.develop(path=dirname(@__DIR__))"
    activate = f'Pkg.activate(joinpath(dirname(@__DIR__), "{OTHER_PROJECT}"))'
    steps = {
        "develop": [activate, develop, "Pkg.instantiate()"],
        "temporary": ["Pkg.activate(temp=true)", develop, f"Pkg.add([{_quoted([*needs, EXTRA])}])"],
    }.get(dependent.switch, [activate, "Pkg.instantiate()"])
    return lines(["import Pkg", *steps, 'include("suite.jl")'])


def _quoted(names):
    return ", ".join(f'"{name}"' for name in names)
