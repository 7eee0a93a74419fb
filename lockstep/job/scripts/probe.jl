# Usage: probe.jl PROBE.jl FOLDER NUMBER...   The worker judges the answer.
const FOLDER = ARGS[2]
include("events.jl")

# The host's side of the first kernel runs once, and optimising it takes as long again. `julia -O0`
# will not do, since what it precompiles would not suit the tests.
stop_optimising() = foreach(m -> Core.eval(m, Expr(:meta, :optlevel, 0)), Base.loaded_modules_array())

module Probe end
stop_optimising()
Base.include(Probe, ARGS[1])
stop_optimising()

const device = Probe.device()
if device !== nothing
    emit("device", lowercase(string(device.vendor)), device.name, device.driver, device.gpu::Bool)
    emit("answer", join(Float64.(collect(Probe.kernel(parse.(Float32, ARGS[3:end])))), " "))
    if isdefined(Probe, :launches)
        emit("counts", try Probe.launches() > 0 catch; false end)
    end
end
