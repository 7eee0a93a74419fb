# Portable kernels, which every back-end compiles.

function vadd(device, out, a, b, n)
    i = index(device)
    i <= n && unsafe_store!(out, unsafe_load(a, i) + unsafe_load(b, i), i)
    return
end

"Sums each block of `values` as a tree, in place, and leaves the totals in `sums`."
function block_sum(device, sums, values)
    i, stride = index(device), BLOCK ÷ 2
    while stride > 0
        if thread(device) < stride
            unsafe_store!(values, unsafe_load(values, i) + unsafe_load(values, i + stride), i)
        end
        barrier(device)
        stride >>= 1
    end
    thread(device) == 0 && unsafe_store!(sums, unsafe_load(values, i), block(device) + 1)
    return
end

"Counts `values` by their last four bits."
function histogram(device, counts, values, n)
    i = index(device)
    i <= n && atomic_add!(device, counts + 4 * (unsafe_load(values, i) & 15), Int32(1))
    return
end

const KERNELS = Dict(
    "vadd" => (vadd, [Ptr{Float32}, Ptr{Float32}, Ptr{Float32}, Int32]),
    "block_sum" => (block_sum, [Ptr{Float32}, Ptr{Float32}]),
    "histogram" => (histogram, [Ptr{Int32}, Ptr{Int32}, Int32]),
)
