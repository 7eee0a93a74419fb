using Test, Pizza

@testset "slices" begin
    @test Pizza.slice(4, 4) ≈ π
end
