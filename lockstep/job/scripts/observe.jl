# Watches a process that runs someone's tests, without changing what they do.
# The file that includes this defines FOLDER, WATCHED (UUIDs) and ROLE: "suite", "worker" or "child".
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

Base.include(@__MODULE__, "events.jl")

const SEEN = Set{Base.PkgId}()

function notice(id::Base.PkgId)
    (id in SEEN || !Base.root_module_exists(id)) && return
    push!(SEEN, id)
    package = Base.root_module(id)
    string(id.uuid) in WATCHED && report(id, package)
    if id.uuid == Base.UUID("8dfed614-e22c-5e08-85e1-65c5234f0b40")
        adapter = Module(:LockstepTests)
        Core.eval(adapter, :(const Test, emit = $package, $emit))
        try
            Base.include(adapter, joinpath(@__DIR__, "observe_tests.jl"))
        catch error
            emit("blind", sprint(showerror, error))
        end
    elseif id.uuid == Base.UUID("8ba89e20-285c-5b6f-9357-94700520ee1b")
        follow_workers(package)
    end
end

function report(id, package)
    artifacts = String[]
    if endswith(id.name, "_jll")
        for name in Base.invokelatest(names, package; all=true)
            name === :artifact_dir || endswith(String(name), "_path") || continue
            Base.invokelatest(isdefined, package, name) || continue
            value = Base.invokelatest(getglobal, package, name)
            value isa String && !isempty(value) && push!(artifacts, value)
        end
    end
    folder = something(pkgdir(package), "")
    emit("loaded", id.name, id.uuid, something(pkgversion(package), ""), folder, artifacts...)
end

# A Distributed worker ignores -L, so it is told once it has joined.
function follow_workers(Distributed)
    hook = joinpath(FOLDER, ROLE == "child" ? "child.jl" : "worker.jl")
    @eval function $Distributed.addprocs(manager::$Distributed.LocalManager; options...)
        added = invoke($Distributed.addprocs, Tuple{$Distributed.ClusterManager}, manager; options...)
        foreach(fetch, [$Distributed.remotecall(Base.include, id, Main, $hook) for id in added])
        return added
    end
end

# Runners with workers of their own, such as ParallelTestRunner, start them with this command.
Base.delete_method(which(Base.julia_cmd, ()))
function Base.julia_cmd()
    julia = Base.julia_cmd(joinpath(Sys.BINDIR, Base.julia_exename()))
    return `$julia --load=$(joinpath(FOLDER, "child.jl"))`
end

# Any other Julia that it starts is told by the `julia` on PATH, or by the depot's startup.jl.
ENV["LOCKSTEP_CHILD_HOOK"] = joinpath(FOLDER, "child.jl")

function causes(error)
    error isa LoadError && return causes(error.error)
    error isa CapturedException && return causes(error.ex)
    error isa TaskFailedException && return causes(error.task.result)
    error isa CompositeException && return reduce(vcat, map(causes, error.exceptions); init=[])
    nameof(typeof(error)) === :RemoteException && return causes(error.captured)
    return Any[error]
end

# Julia calls this with the exception that ends the process.
Base.delete_method(which(Base.display_error, (Base.ExceptionStack,)))
function Base.display_error(stack::Base.ExceptionStack)
    Base.display_error(stderr, stack)
    error = last(stack).exception
    for cause in causes(error)
        kind = nameof(typeof(cause))
        if kind === :TestSetException
            emit("gave up", cause.fail + cause.error)
        elseif kind === :FallbackTestSetException
            emit("gave up", 1)
        else
            emit("uncaught", kind, sprint(showerror, error))
        end
    end
end

atexit() do code
    for id in keys(Base.loaded_modules)
        string(id.uuid) in WATCHED && notice(id)
    end
    # Julia only logs an extension that fails to load, and goes on without it.
    for extension in Base.EXT_DORMITORY_FAILED
        Base.root_module_exists(extension.id) && continue
        emit("extension", extension.parentid.uuid, extension.id.name)
    end
    emit("exit", code)
end

push!(Base.package_callbacks, notice)
for package in Base.loaded_modules_array()
    notice(Base.PkgId(package))
end
emit("observing", ROLE)
