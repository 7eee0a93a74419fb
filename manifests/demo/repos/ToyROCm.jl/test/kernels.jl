# A kernel suite: lockstep defines `Lockstep`, and links each object. It needs no AMD GPU.
using ToyROCm

for name in ("vadd", "block_sum", "histogram")
    Lockstep.kernel(target -> code_object(name, target), name)
end
