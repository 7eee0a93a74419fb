using Test, ToyROCm

@testset "$target" for target in ("gfx1030", "gfx90a")
    @test occursin("v_add_f32", code_object("vadd", target).listing)
    @test occursin("s_barrier", code_object("block_sum", target).listing)
end
