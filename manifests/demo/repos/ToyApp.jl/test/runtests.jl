using Test, ToyApp

@testset "one kernel, two vendors" begin
    @test occursin(".entry", String(ToyApp.binary("vadd", "sm_90")))
    @test ToyApp.binary("vadd", "gfx90a")[2:4] == b"ELF"
end
