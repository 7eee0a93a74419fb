using Test, Clock

@testset "half an hour" begin
    @test Clock.sweep(1, 30) ≈ π
end
