# Asks the device probe, as the process ends, how many kernels the process launched.
#
# A probe may have to add methods before the first launch, but must not load a package sooner than
# the suite would. So it is included once the suite itself has loaded all that the probe imports.
module Launches
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

const Observer = parentmodule(@__MODULE__)
const ROLE, emit = Observer.ROLE, Observer.emit
const SOURCE = joinpath(dirname(Observer.FOLDER), "counting-probe.jl")  # job/device.py writes it
const PROBE = Ref{Union{Module,Exception,Nothing}}(nothing)

"The packages, but for standard libraries, that the probe imports at its top level."
function imported(node)
    Meta.isexpr(node, :(:)) && return imported(node.args[1])
    if Meta.isexpr(node, (:toplevel, :import, :using, :as))
        return reduce(vcat, map(imported, node.args); init=String[])
    end
    name = Meta.isexpr(node, :.) ? string(node.args[1]) : "."
    return name in (".", "Base", "Core", "Main") || isdir(joinpath(Sys.STDLIB, name)) ? String[] : [name]
end

function include_probe()
    PROBE[] = probe = Core.eval(Module(), :(module Probe end))
    try
        Base.include(probe, SOURCE)
    catch error
        PROBE[] = error
    end
end

# `Base.loaded_modules` will not do: Julia 1.12 lists a package there before it can be imported,
# while it is still telling of that package's dependencies.
function notice(loaded...)
    setdiff!(AWAITED, [id.name for id in loaded])
    isempty(AWAITED) && PROBE[] === nothing && include_probe()
end

function report()
    # A Julia that the suite started for some other purpose is left as quick and quiet as it was.
    PROBE[] === nothing && ROLE == "child" && return
    empty!(Base.package_callbacks)  # what the probe loads now, the suite did not load
    try
        PROBE[] === nothing && include_probe()
        PROBE[] isa Exception && throw(PROBE[])
        emit("launches", UInt(Core.eval(PROBE[], :(launches()))))
    catch error
        emit("uncounted", sprint(showerror, error))
    end
end

if isfile(SOURCE)
    const AWAITED = imported(Meta.parseall(read(SOURCE, String)))
    push!(Base.package_callbacks, notice)
    notice(keys(Base.loaded_modules)...)
    atexit(report)
end

end
