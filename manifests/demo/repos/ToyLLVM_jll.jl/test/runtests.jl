using Test, ToyLLVM_jll

@testset "PTX" begin
    ir = "define ptx_kernel void @empty() { ret void }"
    ptx = llc(`-mtriple=nvptx64-nvidia-cuda -mcpu=sm_75 -filetype=asm`, ir)
    @test occursin(".entry empty", String(ptx))
end
