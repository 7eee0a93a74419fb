# Keeps the code of each PTX or GCN kernel that GPUCompiler emits. job/kernels/capture reads it.
#
# `emit_asm` is the last step of every compilation, in GPUCompiler 1 and 2, and returns the code.
# `compile_hook` will not do: setting it turns off the compile cache.
module Kernels
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

const Observer = parentmodule(@__MODULE__)
const FOLDER, emit = Observer.FOLDER, Observer.emit
const COMPILER = Base.PkgId(Base.UUID("61eb1bfa-7361-4325-ad38-22787b887f55"), "GPUCompiler")
const MOST_BYTES, SIGNATURE_BYTES = 2^30, 10_000
const WRITTEN, HAS_LOOKED_FOR_PTXAS = Threads.Atomic{Int}(0), Ref(false)
const IS_FOLLOWING, TWINS = Ref(false), Method[]

"Adds a narrower twin of each method of `emit_asm`, whose other arguments differ by version."
function follow(compiler::Module)
    emit_asm, Job = compiler.emit_asm, compiler.CompilerJob
    Narrower = Job{<:Union{compiler.PTXCompilerTarget,compiler.GCNCompilerTarget}}
    originals = collect(methods(emit_asm))
    for method in originals
        First, Rest... = Base.unwrap_unionall(method.sig).parameters[2:end]
        First == Job && method.sig isa DataType && !method.isva || continue
        names = [Symbol(:argument, i) for i in eachindex(Rest)]
        typed = [:($name::$T) for (name, T) in zip(names, Rest)]
        @eval function $compiler.emit_asm(job::$Narrower, $(typed...); options...)
            @nospecialize
            result = invoke($emit_asm, $(Tuple{Job,Rest...}), job, $(names...); options...)
            invokelatest(guarded, keep, job, $(first(names)), result)
            return result
        end
    end
    append!(TWINS, setdiff(invokelatest(methods, emit_asm), originals))
    isempty(TWINS) && error("no method of emit_asm takes a CompilerJob")
    foreach(thaw, Base.loaded_modules_array())
    emit("capturing")
end

# To keep its precompiled code, CUDA.jl 6 compiles in the world in which it started. Julia 1.12 has
# started it by the time that it tells of GPUCompiler, so that world does not yet have the twins.
function thaw(package::Module)
    isdefined(package, :_initialization_world) || return
    world = package._initialization_world
    world isa Ref{UInt} && (world[] = max(world[], Base.get_world_counter()))
end

"Gives way to a package whose own method of `emit_asm` would be ambiguous with a twin."
function give_way(compiler::Module)
    others = methods(compiler.emit_asm)
    any(Base.isambiguous(twin, other) for twin in TWINS for other in others) || return
    foreach(Base.delete_method, TWINS)
    empty!(TWINS)
    error("another package extends emit_asm")
end

function keep(@nospecialize(job), @nospecialize(ir), @nospecialize(result))
    code = first(result)::Union{String,Vector{UInt8}}
    if Threads.atomic_add!(WRITTEN, sizeof(code)) > MOST_BYTES
        error("one process compiled more than 1 GiB of code")
    end
    file = "$(getpid())-$(time_ns()).code"
    write(joinpath(FOLDER, file), code)
    method = job.source.def
    place = method isa Method ? "$(basename(string(method.file))):$(method.line)" : ""
    callee, arguments... = Base.unwrap_unionall(job.source.specTypes).parameters
    signature = IOBuffer()
    spell(signature, callee)
    spell(signature, "(", arguments, ")")
    is_gcn = nameof(first(typeof(job).parameters)) === :GCNCompilerTarget
    emit("kernel", file, String(take!(signature)), place, (is_gcn ? large_constants(ir) : ())...)
    HAS_LOOKED_FOR_PTXAS[] || look_for_ptxas()
end

"Those that may be addresses on the host, which cannot be recognised in GCN."
large_constants(@nospecialize(ir)) = unique(found.match for found in eachmatch(r"(?<= )\d{14,15}\b", string(ir)))

# `show` will not do. It names modules, which test runners make up, and numbers closures by all
# that the process happened to load before them.
function spell(io::IO, @nospecialize(x))
    if position(io) > SIGNATURE_BYTES
        return
    elseif x isa DataType
        spell(io, nameof(x))
        isempty(x.parameters) || spell(io, "{", x.parameters, "}")
    elseif x isa UnionAll
        spell(io, Base.unwrap_unionall(x))
    elseif x isa Union
        spell(io, "Union{", Base.uniontypes(x), "}")
    elseif x isa TypeVar
        spell(io, x.name)
    elseif x isa Symbol
        words = unique(filter(word -> !all(isdigit, word), split(String(x), '#')))
        print(io, isempty(words) ? "anonymous" : join(words, "."))
    elseif x isa Union{Base.BitInteger,Base.IEEEFloat,Bool,Char}
        print(io, x)
    else
        x isa Tuple || spell(io, nameof(typeof(x)))
        isbits(x) && nfields(x) > 0 && spell(io, "(", Any[getfield(x, i) for i in 1:nfields(x)], ")")
    end
end

function spell(io::IO, opening::String, @nospecialize(parts), closing::String)
    print(io, opening)
    for i in 1:length(parts)
        i > 1 && print(io, ", ")
        spell(io, parts[i])
    end
    print(io, closing)
end

# CUDA.jl assembles with the ptxas of a JLL, and its agents have none on PATH.
function look_for_ptxas()
    HAS_LOOKED_FOR_PTXAS[] = true
    for package in Base.loaded_modules_array()
        isdefined(package, :ptxas_path) && emit("ptxas", package.ptxas_path)
    end
end

"Nothing that goes wrong here may reach the suite."
function guarded(action, @nospecialize(arguments...))
    try
        invokelatest(action, arguments...)
    catch error
        emit("uncaptured", sprint(showerror, error))
    end
end

function notice(_)
    Base.root_module_exists(COMPILER) || return
    compiler = Base.root_module(COMPILER)
    IS_FOLLOWING[] || guarded(follow, compiler)
    IS_FOLLOWING[] = true
    isempty(TWINS) || guarded(give_way, compiler)
end

if get(ENV, "LOCKSTEP_CAPTURE_KERNELS", "") != "false" && !haskey(ENV, "LOCKSTEP_BENCHMARKS")
    push!(Base.package_callbacks, notice)
    notice(nothing)
end

end
