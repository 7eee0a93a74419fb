# All that a job asks of Pkg. pkg.jl starts it.
# The steps, in their order: "download" or several "add=NAME=UUID", then "build", then "test".
module LockstepPkg
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

import Pkg
using Pkg: PackageSpec, TOML
using Base: UUID

function set_up()
    global PLAN, FOLDER, STEPS = TOML.parsefile(ARGS[2]), ARGS[3], ARGS[4:end]
    global OUTER = Base.active_project()
    global IS_CONFINED = !isempty(PLAN["confined_julia"]) && !("download" in STEPS)
    include(joinpath(@__DIR__, "events.jl"))

    # To choose its artifacts, a package may have Pkg run a script as it downloads. Replacing
    # `Base.julia_cmd` would confine that too, but would throw away Pkg's compiled code.
    if !isempty(PLAN["confined_julia"]) && !IS_CONFINED
        setglobal!(Sys, :BINDIR, dirname(PLAN["confined_julia"]))
        first(Base.julia_cmd()) == PLAN["confined_julia"] || error("This Julia cannot be confined.")
    end

    # What is not precompiled of these runs once, and would take seconds to compile.
    for part in (Pkg.API, Pkg.Operations, Base.Filesystem)
        Core.eval(part, :(Base.Experimental.@compiler_options optimize=0 compile=min infer=false))
    end
    for part in (Base, Pkg, TOML)  # these have loops over whole files, too long to interpret
        Core.eval(part, :(Base.Experimental.@compiler_options optimize=0))
    end
end

spec(package; options...) = PackageSpec(; name=package["name"], uuid=UUID(package["uuid"]), options...)

# Lets Pkg download into the folders that jobs share, one job at a time, since Pkg takes a folder that
# another is still filling for a whole package. The user's home folder has the keys for that.
#
# Pkg builds what it has downloaded, in place. This depot has no room for a build's log, so Pkg stops
# there, with the manifest written and before any build script has run.
function downloading(action)
    IS_CONFINED && return action()  # it can use only what has been downloaded
    open(PLAN["lock"], "a") do file
        ccall(:flock, Cint, (Cint, Cint), fd(file), 2)
        pushfirst!(DEPOT_PATH, PLAN["download_depot"])
        try
            withenv(action, "HOME" => PLAN["user_home"])
        catch error
            error isa Base.IOError && occursin("scratchspaces", error.msg) || rethrow()
        finally
            popfirst!(DEPOT_PATH)
        end
    end
end

function download()
    downloading(() -> Pkg.develop([PackageSpec(; path) for path in PLAN["paths"]]))
    # [compat] cannot name a build number, so the resolver took the highest.
    found = Pkg.Types.EnvCache().manifest
    builds = PackageSpec[]
    for pin in PLAN["pinned"]
        version = VersionNumber(pin["version"])
        found[UUID(pin["uuid"])].version == version || push!(builds, spec(pin; version))
    end
    isempty(builds) || downloading(() -> Pkg.add(builds))
    if isfile(preferences_file(OUTER))
        share_preferences()
        downloading(Pkg.instantiate)  # a preference may select other artifacts
    end
end

const BUILT = Set{UUID}()

# Builds each package that has a build script, in a copy that is this job's alone.
function build()
    scripted = PackageSpec[]
    for (uuid, info) in Pkg.dependencies()
        uuid ∉ BUILT && isfile(joinpath(info.source, "deps", "build.jl")) || continue
        own = joinpath(DEPOT_PATH[1], "packages", info.name, basename(info.source))
        if !info.is_tracking_path && !ispath(own)
            mkpath(dirname(own))
            run(`cp -R $(info.source) $own`)
            run(`chmod -R u+w $own`)
        end
        push!(BUILT, uuid)
        push!(scripted, PackageSpec(; info.name, uuid))
    end
    isempty(scripted) || Pkg.build(scripted)
end

preferences_file(project) = joinpath(dirname(project), "JuliaLocalPreferences.toml")

function edit(change, path)
    toml = isfile(path) ? TOML.parsefile(path) : Dict{String,Any}()
    change(toml)
    open(io -> TOML.print(io, toml), path, "w")
end

# Julia applies a preference only to a package that the active project names.
function share_preferences()
    preferences = Base.collect_preferences(OUTER, nothing)
    isempty(preferences) && return
    ours = Base.recursive_prefs_merge(preferences...)
    project = Base.active_project()
    edit(toml -> merge!(toml, Base.recursive_prefs_merge(toml, ours)), preferences_file(project))
    edit(project) do toml
        for (uuid, info) in Pkg.dependencies()
            haskey(ours, info.name) || continue
            get!(toml, "extras", Dict{String,Any}())[info.name] = string(uuid)
        end
    end
end

# Pkg.test in a checkout leaves a manifest there, and suites start Julia in that project.
function leave_manifest()
    manifest(project) = Pkg.Types.EnvCache(project).manifest_file
    cp(manifest(Base.active_project()), manifest(PLAN["project"]); force=true)
    # That of a workspace holds what any of its projects needs.
    VERSION >= v"1.12" && !isempty(PLAN["workspace_needs"]) || return
    map(UUID, PLAN["workspace_needs"]) ⊆ keys(Pkg.dependencies()) && return
    try
        Pkg.activate(PLAN["project"]) do
            without_precompiling() do
                downloading(Pkg.resolve)
                build()
            end
        end
    catch error
        @warn "The other projects of the workspace cannot be installed." error
    end
end

# What is precompiled while installing would not suit the flags that the tests run with.
without_precompiling(action) = withenv(action, "JULIA_PKG_PRECOMPILE_AUTO" => "0")

function list_packages()
    for (uuid, info) in Pkg.dependencies()
        standard = startswith(info.source, Sys.STDLIB)
        version, tree = something(info.version, ""), something(info.tree_hash, "")
        emit("package", info.name, uuid, version, tree, info.source, standard)
    end
end

function test()
    union!(BUILT, keys(Pkg.dependencies()))
    push!(LOAD_PATH, PLAN["project"])  # for its preferences, which Pkg takes from the load path
    Pkg.test(
        PLAN["subject"];
        allow_reresolve=false,
        coverage=PLAN["coverage"],
        julia_args=String[PLAN["flags"]..., "--load=$(joinpath(FOLDER, "suite.jl"))"],
        test_args=String[PLAN["args"]...],
        test_fn=() -> (share_preferences(); leave_manifest(); list_packages()),
    )
end

function add(steps)
    wanted = [split(step, "=")[2:3] for step in steps]
    specs = [PackageSpec(; name=String(name), uuid=UUID(uuid)) for (name, uuid) in wanted]
    union!(BUILT, keys(Pkg.dependencies()))
    downloading(() -> Pkg.add(specs))
end

function main(steps=STEPS)
    Pkg.UPDATED_REGISTRY_THIS_SESSION[] = true
    try
        steps == ["test"] || without_precompiling() do
            "download" in steps && download()
            any(startswith("add="), steps) && add(filter(startswith("add="), steps))
            "build" in steps && try
                build()
            finally
                list_packages()
            end
        end
        "test" in steps && test()
    catch error
        message = sprint(showerror, error)
        println(stderr, "ERROR: ", message)
        emit("stopped", nameof(typeof(error)), message)
        exit(1)
    end
end

# As a package, this holds machine code for the methods that an earlier job had to compile.
if isfile(joinpath(@__DIR__, "traced.jl"))
    scope = @eval module Traced end
    for package in [Base.loaded_modules_array(); @__MODULE__]
        isdefined(scope, nameof(package)) || @eval scope const $(nameof(package)) = $package
    end
    for statement in eachline(joinpath(@__DIR__, "traced.jl"))
        try
            Core.eval(scope, Meta.parse(statement))
        catch  # not every type can be named again
        end
    end
end

end
