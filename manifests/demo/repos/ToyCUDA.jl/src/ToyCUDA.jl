"The NVIDIA back-end. Its bound on the compiler is in the subpackage, ToyCUDACore."
module ToyCUDA

using ToyCUDACore: ptx

export ptx

end
