using Test, ToyCUDA

@testset "PTX" begin
    @test occursin("add.rn.f32", ptx("vadd", "sm_90"))
    @test occursin("bar.sync", ptx("block_sum", "sm_90"))
    @test occursin(".entry", ptx("histogram", "sm_90"))
end
