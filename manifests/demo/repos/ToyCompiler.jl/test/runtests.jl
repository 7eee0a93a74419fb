using Test, ToyCompiler

struct OneThread <: ToyCompiler.Device end
ToyCompiler.triple(::OneThread) = "nvptx64-nvidia-cuda"
ToyCompiler.convention(::OneThread) = "ptx_kernel"
ToyCompiler.thread(::OneThread) = Int32(0)
ToyCompiler.block(::OneThread) = Int32(0)

@testset "on the CPU" begin
    counts, values = zeros(Int32, 16), Int32[18]
    GC.@preserve counts values ToyCompiler.histogram(OneThread(), pointer(counts), pointer(values), 1)
    @test findall(==(1), counts) == [3]
end

@testset "to assembly" begin
    f, types = ToyCompiler.KERNELS["vadd"]
    @test occursin("add.rn.f32", compile(f, types, OneThread(), "sm_75"))
end
