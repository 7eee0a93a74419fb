# The few calls of LLVM's C API that turn IR into assembly or an object.

const Handle = Ptr{Cvoid}

symbol(name) = Libc.Libdl.dlsym(Libc.Libdl.dlopen(string(Base.libllvm_path())), name)

function emit(ir::String, triple::String, cpu::String, object::Bool)
    backend = startswith(triple, "nvptx") ? "NVPTX" : "AMDGPU"
    for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter")
        ccall(symbol("LLVMInitialize$backend$part"), Cvoid, ())
    end
    target, mod, output, message = Ref(C_NULL), Ref(C_NULL), Ref(C_NULL), Ref{Cstring}()
    check(failed) = failed == 0 || error("LLVM: ", unsafe_string(message[]))

    check(ccall(symbol("LLVMGetTargetFromTriple"), Cint, (Cstring, Ref{Handle}, Ref{Cstring}),
                triple, target, message))
    optimised, position_independent, default_model = 2, 2, 0
    machine = ccall(symbol("LLVMCreateTargetMachine"), Handle,
                    (Handle, Cstring, Cstring, Cstring, Cint, Cint, Cint),
                    target[], triple, cpu, "", optimised, position_independent, default_model)
    context = ccall(symbol("LLVMContextCreate"), Handle, ())
    try
        input = ccall(symbol("LLVMCreateMemoryBufferWithMemoryRangeCopy"), Handle,
                      (Cstring, Csize_t, Cstring), ir, sizeof(ir), "kernel")
        check(ccall(symbol("LLVMParseIRInContext"), Cint, (Handle, Handle, Ref{Handle}, Ref{Cstring}),
                    context, input, mod, message))
        check(ccall(symbol("LLVMTargetMachineEmitToMemoryBuffer"), Cint,
                    (Handle, Handle, Cint, Ref{Cstring}, Ref{Handle}),
                    machine, mod[], object, message, output))
        start = ccall(symbol("LLVMGetBufferStart"), Ptr{UInt8}, (Handle,), output[])
        size = ccall(symbol("LLVMGetBufferSize"), Csize_t, (Handle,), output[])
        return copy(unsafe_wrap(Array, start, size))
    finally
        ccall(symbol("LLVMDisposeMemoryBuffer"), Cvoid, (Handle,), output[])
        ccall(symbol("LLVMContextDispose"), Cvoid, (Handle,), context)
        ccall(symbol("LLVMDisposeTargetMachine"), Cvoid, (Handle,), machine)
    end
end
