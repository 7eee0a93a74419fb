# Usage: probe.jl PROBE.jl FOLDER NUMBER...   The worker judges the answer.
const FOLDER = ARGS[2]
include("events.jl")

module Probe end
Base.include(Probe, ARGS[1])

const device = Probe.device()
if device !== nothing
    emit("device", lowercase(string(device.vendor)), device.name, device.driver, device.gpu::Bool)
    emit("answer", join(Float64.(collect(Probe.kernel(parse.(Float32, ARGS[3:end])))), " "))
    if isdefined(Probe, :launches)
        emit("counts", try Probe.launches() > 0 catch; false end)
    end
end
