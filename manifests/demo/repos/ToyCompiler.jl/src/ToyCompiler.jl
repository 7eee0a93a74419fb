"Compiles Julia functions for GPUs, through Julia's own code generator."
module ToyCompiler

using InteractiveUtils: InteractiveUtils
using ToyLLVM_jll

export compile

include("device.jl")
include("lower.jl")
include("kernels.jl")

"The assembly of `f(device, arguments...)` for a `target` such as sm_90."
function compile(f, types, device::Device, target)
    ir = lower(f, types, device)
    String(llc(`-mtriple=$(triple(device)) -mcpu=$target -filetype=asm`, ir))
end

end
