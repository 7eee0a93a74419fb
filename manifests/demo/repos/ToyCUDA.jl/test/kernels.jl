# A kernel suite: lockstep defines `Lockstep`, checks the PTX, and launches it where it can.
using ToyCUDA

n = 1000
a, b = Lockstep.seeded(Float32, n; seed=1), Lockstep.seeded(Float32, n; seed=2)
arguments = (Lockstep.output(zero(a), a + b), a, b, Int32(n))
Lockstep.kernel(target -> ptx("vadd", target), "vadd"; grid=4, block=256, arguments)

terms = Lockstep.seeded(Float32, 1024; seed=3)
sums = map(sum, Iterators.partition(terms, 256))
arguments = (Lockstep.output(zero(sums), sums), terms)
Lockstep.kernel(target -> ptx("block_sum", target), "block_sum"; grid=4, block=256, arguments)

samples = Lockstep.seeded(Int32, n; seed=4)
counts = Int32[count(sample -> sample % 16 == bin, samples) for bin in 0:15]
arguments = (Lockstep.output(zero(counts), counts), samples, Int32(n))
Lockstep.kernel(target -> ptx("histogram", target), "histogram"; grid=4, block=256, arguments)
