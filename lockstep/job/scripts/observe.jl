# Watches a process that runs someone's tests, without changing what they do.
# The file that includes this defines FOLDER, WATCHED (UUIDs) and ROLE: "suite", "worker" or "child".
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

Base.include(@__MODULE__, "events.jl")
Base.include(@__MODULE__, "observe_kernels.jl")
Base.include(@__MODULE__, "observe_launches.jl")  # before any `atexit` here, so that its own runs last

const SEEN = Set{Base.PkgId}()
const CHILD_HOOK = joinpath(FOLDER, "child.jl")

# Julia's internals change. What can no longer be watched is said, and the rest goes on.
function attempt(action, what)
    try
        action()
        return true
    catch error
        emit("unwatched", what, sprint(showerror, error))
        return false
    end
end

# Includes a script in a module of its own, in which `package` has its usual name.
function watch(package::Module, script)
    return attempt(script) do
        adapter = Module(:LockstepAdapter)
        Core.eval(adapter, :(const $(nameof(package)), emit = $package, $emit))
        Base.include(adapter, joinpath(@__DIR__, script))
    end
end

function notice(id::Base.PkgId)
    (id in SEEN || !Base.root_module_exists(id)) && return
    push!(SEEN, id)
    package = Base.root_module(id)
    string(id.uuid) in WATCHED && report(id, package)
    if id.uuid == Base.UUID("8dfed614-e22c-5e08-85e1-65c5234f0b40")
        watch(package, "observe_tests.jl") || watch(package, "observe_macros.jl")
    elseif id.uuid == Base.UUID("8ba89e20-285c-5b6f-9357-94700520ee1b")
        attempt(() -> follow_workers(package), "Distributed")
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

# Julia only logs that a package cannot be precompiled, and then loads it from its source.
function check_precompiled(id::Base.PkgId)
    attempt("precompilation") do
        is_wanted = Base.JLOptions().use_compiled_modules == 1
        is_wanted && Base.pkgorigins[id].cachepath === nothing && emit("uncompiled", id.name)
    end
end

# A Distributed worker ignores -L, so it is told once it has joined.
function follow_workers(Distributed)
    hook = ROLE == "child" ? CHILD_HOOK : joinpath(FOLDER, "worker.jl")
    @eval function $Distributed.addprocs(manager::$Distributed.LocalManager; options...)
        added = invoke($Distributed.addprocs, Tuple{$Distributed.ClusterManager}, manager; options...)
        foreach(fetch, [$Distributed.remotecall(Base.include, id, Main, $hook) for id in added])
        return added
    end
end

# Runners with workers of their own, such as ParallelTestRunner, start them with this command.
attempt("julia_cmd") do
    Base.delete_method(which(Base.julia_cmd, ()))
    @eval function Base.julia_cmd()
        julia = Base.julia_cmd(joinpath(Sys.BINDIR, Base.julia_exename()))
        return `$julia --load=$CHILD_HOOK`
    end
end

# Any other Julia that it starts is told by the `julia` on PATH, or by the depot's startup.jl.
ENV["LOCKSTEP_CHILD_HOOK"] = CHILD_HOOK

function causes(error)
    error isa LoadError && return causes(error.error)
    error isa CapturedException && return causes(error.ex)
    error isa TaskFailedException && return causes(error.task.result)
    error isa CompositeException && return reduce(vcat, map(causes, error.exceptions); init=[])
    nameof(typeof(error)) === :RemoteException && return causes(error.captured)
    return Any[error]
end

function ended_by(error)
    for cause in causes(error)
        kind = nameof(typeof(cause))
        if kind === :TestSetException && hasproperty(cause, :fail) && hasproperty(cause, :error)
            emit("gave up", cause.fail + cause.error)
        elseif kind === :FallbackTestSetException
            emit("gave up", 1)
        else
            emit("uncaught", kind, sprint(showerror, error))
        end
    end
end

# Julia calls this with the exception that ends the process.
attempt("exceptions") do
    Base.delete_method(which(Base.display_error, (Base.ExceptionStack,)))
    @eval function Base.display_error(stack::Base.ExceptionStack)
        Base.display_error(stderr, stack)
        ended_by(last(stack).exception)
    end
end

atexit() do code
    for package in Base.loaded_modules_array()
        string(Base.PkgId(package).uuid) in WATCHED && notice(Base.PkgId(package))
    end
    # Julia only logs an extension that fails to load, and goes on without it.
    attempt("extensions") do
        for extension in Base.EXT_DORMITORY_FAILED
            extension.id in SEEN && continue  # one whose `__init__` threw exists, but was never announced
            emit("extension", extension.parentid.uuid, extension.id.name)
        end
    end
    emit("exit", code)
end

# Some suites `include` their package's source, and never load it as a package.
attempt("includes") do
    push!(Base.include_callbacks, (_, path) -> occursin("/src/", path) && emit("included", path))
end

push!(Base.package_callbacks, notice, check_precompiled, id -> emit("module", id.name))
for package in Base.loaded_modules_array()
    notice(Base.PkgId(package))
end
emit("observing", ROLE)
