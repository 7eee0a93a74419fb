# Asks the device probe, as the process ends, how many kernels the process launched.
#
# A probe may have to add methods before the first launch, but must not load a package sooner than
# the suite would. So it is included once the suite itself has loaded all that the probe imports.
module Launches
Base.Experimental.@compiler_options optimize=0 compile=min infer=false

const Observer = parentmodule(@__MODULE__)
const ROLE, emit = Observer.ROLE, Observer.emit
const SOURCE = joinpath(dirname(Observer.FOLDER), "counting-probe.jl")  # job/device.py writes it
const PROBE, HAS_TRIED = Ref{Union{Module,Nothing}}(nothing), Ref(false)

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
    probe = Core.eval(Module(), :(module Probe end))
    Base.include(probe, SOURCE)
    PROBE[] = probe
end

function notice(packages)
    !HAS_TRIED[] && packages ⊆ [id.name for id in keys(Base.loaded_modules)] || return
    HAS_TRIED[] = true
    try
        include_probe()
    catch  # `report` tries again, and tells why not
    end
end

function report()
    # A Julia that the suite started for some other purpose is left as quick and quiet as it was.
    HAS_TRIED[] || ROLE != "child" || return
    empty!(Base.package_callbacks)  # what the probe loads now, the suite did not load
    try
        PROBE[] === nothing && include_probe()
        emit("launches", UInt(Core.eval(PROBE[], :(launches()))))
    catch error
        emit("uncounted", sprint(showerror, error))
    end
end

if isfile(SOURCE)
    const PACKAGES = imported(Meta.parseall(read(SOURCE, String)))
    push!(Base.package_callbacks, _ -> notice(PACKAGES))
    notice(PACKAGES)
    atexit(report)
end

end
