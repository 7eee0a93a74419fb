# Usage: pkg.jl PLAN.toml FOLDER STEP...   where a step is "install" or "test".
module LockstepPkg
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

import Pkg
using Pkg: PackageSpec, TOML
using Base: UUID

const PLAN, FOLDER = TOML.parsefile(ARGS[1]), ARGS[2]
const OUTER = Base.active_project()
include("events.jl")

spec(package; options...) = PackageSpec(; name=package["name"], uuid=UUID(package["uuid"]), options...)

# Jobs share a depot, and Pkg takes a folder that another is still filling for a whole package.
function exclusively(action)
    open(joinpath(DEPOT_PATH[1], "install.lock"), "a") do file
        ccall(:flock, Cint, (Cint, Cint), fd(file), 2)
        action()
    end
end

function install()
    Pkg.develop([PackageSpec(; path) for path in PLAN["paths"]])
    # [compat] cannot name a build number, so the resolver took the highest.
    found = Pkg.dependencies()
    builds = PackageSpec[]
    for pin in PLAN["pinned"]
        version = VersionNumber(pin["version"])
        found[UUID(pin["uuid"])].version == version || push!(builds, spec(pin; version))
    end
    isempty(builds) || Pkg.add(builds)
    if isfile(preferences_file(OUTER))
        share_preferences()
        Pkg.instantiate()  # a preference may select other artifacts
    end
end

# Pkg builds a package only when it downloads it, and forgets that the build failed.
function build()
    scripted = [
        PackageSpec(; info.name, uuid) for (uuid, info) in Pkg.dependencies() if
        (info.is_tracking_path || any(pin -> UUID(pin["uuid"]) == uuid, PLAN["pinned"])) &&
        isfile(joinpath(info.source, "deps", "build.jl"))
    ]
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
end

function list_packages()
    for (uuid, info) in Pkg.dependencies()
        standard = startswith(info.source, Sys.STDLIB)
        version, tree = something(info.version, ""), something(info.tree_hash, "")
        emit("package", info.name, uuid, version, tree, info.source, standard)
    end
end

function test()
    push!(LOAD_PATH, PLAN["project"])  # for its preferences, which Pkg takes from the load path
    Pkg.test(
        PLAN["subject"];
        allow_reresolve=false,
        coverage=PLAN["coverage"],
        julia_args=["--load=$(joinpath(FOLDER, "suite.jl"))"],
        test_args=String[PLAN["args"]...],
        test_fn=() -> (share_preferences(); leave_manifest(); list_packages()),
    )
end

function unregistered(pin)
    uuid, version = UUID(pin["uuid"]), VersionNumber(pin["version"])
    return !any(Pkg.Registry.reachable_registries()) do registry
        haskey(registry.pkgs, uuid) &&
            haskey(Pkg.Registry.registry_info(registry.pkgs[uuid]).version_info, version)
    end
end

function main(steps)
    Pkg.UPDATED_REGISTRY_THIS_SESSION[] = true
    try
        # What is precompiled now would not suit the flags that the tests run with.
        "install" in steps && withenv("JULIA_PKG_PRECOMPILE_AUTO" => "0") do
            exclusively(install)
            list_packages()
            build()
        end
        "test" in steps && test()
    catch error
        message = sprint(showerror, error)
        println(stderr, "ERROR: ", message)
        emit("stopped", nameof(typeof(error)), message)
        for pin in filter(unregistered, PLAN["pinned"])
            emit("unregistered", pin["name"], pin["version"])
        end
        exit(1)
    end
end

end

LockstepPkg.main(ARGS[3:end])
