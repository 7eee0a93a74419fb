"The part of ToyCUDA that speaks to the compiler."
module ToyCUDACore

using ToyCompiler

struct NVIDIA <: ToyCompiler.Device end

ToyCompiler.triple(::NVIDIA) = "nvptx64-nvidia-cuda"
ToyCompiler.convention(::NVIDIA) = "ptx_kernel"

@inline ToyCompiler.thread(::NVIDIA) = ccall("llvm.nvvm.read.ptx.sreg.tid.x", llvmcall, Int32, ())
@inline ToyCompiler.block(::NVIDIA) = ccall("llvm.nvvm.read.ptx.sreg.ctaid.x", llvmcall, Int32, ())
@inline ToyCompiler.barrier(::NVIDIA) = ccall("llvm.nvvm.barrier0", llvmcall, Cvoid, ())

# Julia 1.10's LLVM does not know sm_90, which runs older PTX just as well.
known_to_llvm(target) = target == "sm_90" && Base.libllvm_version < v"16" ? "sm_86" : target

function ptx(name, target)
    f, types = ToyCompiler.KERNELS[name]
    compile(f, types, NVIDIA(), known_to_llvm(target))
end

end
