"An application that ships a kernel for both vendors. It knows the compiler only through them."
module ToyApp

using ToyCUDA, ToyROCm

binary(name, target) =
    startswith(target, "sm_") ? Vector{UInt8}(ptx(name, target)) : code_object(name, target).code

end
