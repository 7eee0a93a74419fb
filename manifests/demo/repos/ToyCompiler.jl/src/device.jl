using Base: llvmcall  # under --compile=min, Julia overlooks a qualified `Base.llvmcall`

"A vendor's GPUs. A back-end subtypes this, and adds a method to each function without one."
abstract type Device end

function triple end
function convention end  # LLVM's calling convention for a kernel

function thread end      # in its block, from 0
function block end       # from 0
function barrier end     # waits for the whole block

const BLOCK = 256        # threads

@inline index(device) = Int(block(device)) * BLOCK + thread(device) + 1

@inline function atomic_add!(device, counter::Ptr{Int32}, amount::Int32)
    llvmcall("""
        %counter = inttoptr i64 %0 to i32*
        %old = atomicrmw add i32* %counter, i32 %1 monotonic
        ret void""", Cvoid, Tuple{UInt64,Int32}, UInt64(counter), amount)
end
