using Test, ToyCUDACore

@testset "intrinsics" begin
    @test occursin("%tid.x", ToyCUDACore.ptx("vadd", "sm_75"))
end
