"LLVM's GPU back ends. A real JLL ships a binary; this one borrows the LLVM inside Julia."
module ToyLLVM_jll

include("libllvm.jl")

export llc

"Runs like the `llc` program: `flags` are its command line, and `ir` is its input."
function llc(flags::Cmd, ir::String)
    option = Dict(Pair(split(flag, '=')...) for flag in flags.exec)
    emit(ir, String(option["-mtriple"]), String(option["-mcpu"]), option["-filetype"] == "obj")
end

end
