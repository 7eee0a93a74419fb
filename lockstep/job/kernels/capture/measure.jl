# Usage: measure.jl FOLDER ptxas SECONDS PTXAS     writes X.said for each X.ptx, while there is time
#        measure.jl FOLDER disassemble TARGET      writes X.listing for each X.TARGET, with X.functions
Base.Experimental.@compiler_options optimize=0

const FOLDER = ARGS[1]
stems(extension) = [first(splitext(file)) for file in readdir(FOLDER; join=true) if endswith(file, ".$extension")]

function assemble(stem, ptxas)
    target = match(r"\.target\s+(\w+)", read("$stem.ptx", String))[1]
    # Only where it must: relocatable code, which calls into the device runtime, is optimised less.
    for flags in (``, `--compile-only`)
        command = `$ptxas --verbose --gpu-name=$target $flags $stem.ptx --output-file=$stem.cubin`
        accepted = success(pipeline(command; stdout=devnull, stderr="$stem.saying"))
        rm("$stem.cubin"; force=true)
        accepted && return mv("$stem.saying", "$stem.said")
    end
end

function assemble_all(seconds, ptxas)
    deadline = time() + seconds
    asyncmap(stem -> time() < deadline && assemble(stem, ptxas), stems("ptx"); ntasks=Sys.CPU_THREADS)
end

llvm(name) = Libc.Libdl.dlsym(Libc.Libdl.dlopen(string(Base.libllvm_path())), name)

# With the LLVM inside Julia, which ends the process if it does not know the target.
function disassemble_all(target)
    for part in ("TargetInfo", "TargetMC", "Disassembler")
        ccall(llvm("LLVMInitializeAMDGPU$part"), Cvoid, ())
    end
    context = ccall(llvm("LLVMCreateDisasmCPU"), Ptr{Cvoid}, (Cstring, Cstring, Ptr{Cvoid}, Cint, Ptr{Cvoid}, Ptr{Cvoid}),
                    "amdgcn-amd-amdhsa", target, C_NULL, 0, C_NULL, C_NULL)
    context == C_NULL && return
    instruction, text = llvm("LLVMDisasmInstruction"), zeros(UInt8, 500)
    for stem in stems(target)
        code, listing = read("$stem.$target"), IOBuffer()
        for line in eachline("$stem.functions")
            start, size = parse.(Int, split(line))
            at, stop = start, min(start + size, length(code))
            while at < stop
                used = ccall(instruction, Csize_t, (Ptr{Cvoid}, Ref{UInt8}, UInt64, UInt64, Ptr{UInt8}, Csize_t),
                             context, Ref(code, at + 1), stop - at, at - start, text, length(text))
                used > 0 && println(listing, at, " ", used, " ", strip(GC.@preserve text unsafe_string(pointer(text))))
                at += max(Int(used), 4)
            end
        end
        write("$stem.listing", take!(listing))
    end
end

ARGS[2] == "ptxas" ? assemble_all(parse(Float64, ARGS[3]), ARGS[4]) : disassemble_all(ARGS[3])
