"The AMD back-end. It calls LLVM itself, so it has a bound on the JLL as well as on the compiler."
module ToyROCm

using ToyCompiler: ToyCompiler
using ToyLLVM_jll

export code_object

struct AMD <: ToyCompiler.Device end

const TRIPLE = "amdgcn-amd-amdhsa"

ToyCompiler.triple(::AMD) = TRIPLE
ToyCompiler.convention(::AMD) = "amdgpu_kernel"

@inline ToyCompiler.thread(::AMD) = ccall("llvm.amdgcn.workitem.id.x", llvmcall, Int32, ())
@inline ToyCompiler.block(::AMD) = ccall("llvm.amdgcn.workgroup.id.x", llvmcall, Int32, ())
@inline function ToyCompiler.barrier(::AMD)
    Core.Intrinsics.atomic_fence(:release)
    ccall("llvm.amdgcn.s.barrier", llvmcall, Cvoid, ())
    Core.Intrinsics.atomic_fence(:acquire)
end

"A kernel's object `code` for a `target` such as gfx90a, and its assembly `listing`."
function code_object(name, target)
    f, types = ToyCompiler.KERNELS[name]
    ir = ToyCompiler.lower(f, types, AMD())
    code = llc(`-mtriple=$TRIPLE -mcpu=$target -filetype=obj`, ir)
    listing = String(llc(`-mtriple=$TRIPLE -mcpu=$target -filetype=asm`, ir))
    (; code, listing)
end

end
