"How a kernel suite's script hands its kernels to lockstep. It loads no package."
module Lockstep

# Each function here runs a few times, so compiling it well would cost more than it saves.
Base.Experimental.@compiler_options optimize=0 infer=false

const folder = Ref("")
const targets = String[]
const handed_over = Ref(0)

function start(into, wanted)
    folder[] = into
    append!(targets, wanted)
end

struct Output{T}
    initial::Array{T}
    expected::Array{T}
end

"An array argument that holds `initial` before a launch and must hold `expected` after it."
output(initial::AbstractArray{T}, expected) where {T} =
    Output{T}(collect(initial), collect(T, expected))

"`count` numbers, the same on every Julia: floats in [0, 1), integers in 0:127."
function seeded(::Type{T}, count; seed) where {T<:Real}
    state = UInt64(seed)
    map(1:count) do _
        state = state * 0x5851f42d4c957f2d + 0x14057b7ef767814f
        T <: AbstractFloat ? T(ldexp(Float64(state >> (64 - precision(T))), -precision(T))) :
        T(state >> 57)
    end
end

"""
    kernel(name; grid, block, shared, arguments, rtol, atol) do target
        code    # or (; code, entry, listing), or nothing to skip this target
    end

An error for one target is recorded as its failure, and the script goes on.
"""
function kernel(compile, name; grid=1, block=1, shared=0, arguments=(),
                atol=0, rtol=atol > 0 ? 0 : default_rtol(arguments))
    launch = (; grid=extents(grid), block=extents(block), shared, rtol=Float64(rtol),
              atol=Float64(atol), arguments=map(argument, Tuple(arguments)))
    for target in targets
        try
            compiled = compile(target)
            compiled === nothing || write_out((; name, target, launch..., parts(compiled)...))
        catch problem
            problem isa InterruptException && rethrow()
            error = sprint(showerror, problem)
            println(stderr, "$name did not compile for $target: $error")
            write_out((; name, target, error))
        end
    end
end

# As `isapprox` has it, for the most precise output.
function default_rtol(arguments)
    floats = [eltype(each.expected) for each in arguments if each isa Output{<:AbstractFloat}]
    isempty(floats) ? 0 : minimum(T -> sqrt(Float64(eps(T))), floats)
end

extents(size) = (Tuple(size)..., 1, 1)[1:max(3, length(size))]

parts(code) = parts((; code))
parts(given::NamedTuple) = (; code=bytes(given.code), entry=get(given, :entry, nothing),
                            listing=get(given, :listing, nothing))

argument(array::AbstractArray) = (; element=string(eltype(array)), data=bytes(collect(array)))
argument(out::Output) = (; argument(out.initial)..., expected=bytes(out.expected))
argument(value) = isbits(value) ? (; data=bytes([value])) :
                  throw(ArgumentError("a $(typeof(value)) is neither an array nor plain bits"))

bytes(text::AbstractString) = bytes2hex(codeunits(text))
bytes(array::Array) = bytes2hex(reinterpret(UInt8, vec(array)))

function write_out(record)
    path = joinpath(folder[], lpad(handed_over[] += 1, 6, '0'))
    write(path, json(record))
    mv(path, "$path.json")  # a script that is killed leaves no half record
end

json(::Nothing) = "null"
json(number::Real) = string(number)
json(name::Symbol) = json(String(name))
json(items::Tuple) = "[" * join(map(json, items), ",") * "]"
json(@nospecialize(record::NamedTuple)) =
    "{" * join(["$(json(key)):$(json(record[key]))" for key in keys(record)], ",") * "}"
json(text::AbstractString) =
    '"' * replace(text, r"[\x00-\x1f\"\\]" => c -> "\\u" * string(Int(c[1]); base=16, pad=4)) * '"'

end
