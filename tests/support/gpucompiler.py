"""A small package with GPUCompiler's name, UUID and last step, which emits real PTX and GCN."""

from lockstep.host import paths
from tests.support import world as worlds

UUID = "61eb1bfa-7361-4325-ad38-22787b887f55"
LIBLLVM = paths.shipped("manifests") / "demo/repos/ToyLLVM_jll.jl/src/libllvm.jl"

# The forms that `emit_asm` has had, and how `compile` calls each.
LAST_STEPS = {
    "1.0": """
        emit_asm(job::CompilerJob, ir::String; format::Symbol) = (mcgen(job, ir, format), ())
        compile(format, job) = first(emit_asm(job, lower(job); format))""",
    "1.3": """
        emit_asm(job::CompilerJob, ir::String, format::Symbol) = (mcgen(job, ir, format), ())
        compile(format, job) = first(emit_asm(job, lower(job), format))""",
    "2.2": """
        emit_asm(job::CompilerJob, ir::String, format::Symbol) = emit_asm(job, ir, [], format)
        emit_asm(job::CompilerJob, ir::String, ::Vector, format) = (mcgen(job, ir, format), ())
        compile(format, job) = first(emit_asm(job, lower(job), [], format))""",
    "unknown": "compile(format, job) = mcgen(job, lower(job), format)",
}  # fmt: skip

# A kernel is a Julia function that names an atomic operation. As in the real compiler, its helpers
# come in any order under numbered names, an assertion holds the path of its file, and the
# code holds an address on the host.
_COMPILER = r'''
struct PTXCompilerTarget; cpu::String; end
struct GCNCompilerTarget; cpu::String; end
struct CompilerJob{T,P}; source::Core.MethodInstance; target::T; params::P; operation::String; end

function job(kernel, argument, cpu; params=nothing)
    operation = kernel(argument)
    source = Core.Compiler.specialize_method(
        which(kernel, (typeof(argument),)), Tuple{typeof(kernel),typeof(argument)}, Core.svec())
    target = startswith(cpu, "sm_") ? PTXCompilerTarget(cpu) : GCNCompilerTarget(cpu)
    return CompilerJob(source, target, params, operation)
end

function lower(job)
    n, file = rand(1:9999), string(job.source.def.file)
    is_ptx = job.target isa PTXCompilerTarget
    helper(name, op) = """
        define internal i32 @julia_$(name)_$n(i32 %x) noinline {
          %y = $op i32 %x, 7
          ret i32 %y
        }"""
    kernel = """
        define $(is_ptx ? "ptx" : "amdgpu")_kernel void @_Z_$n(i32 addrspace(1)* %p, i32 %x) {
          %a = call i32 @julia_scale_$n(i32 %x)
          %b = call i32 @julia_shift_$n(i32 %a)
          %file = ptrtoint [$(sizeof(file) + 1) x i8] addrspace(1)* @exception$n to i32
          %c = add i32 %b, %file
          %slot = bitcast i32 addrspace(1)* %p to i64 addrspace(1)*
          store volatile i64 $(2^46 + 2^32 * n + 2^20 + 8n), i64 addrspace(1)* %slot, align 8
          $(instructions(job.operation))
          ret void
        }"""
    parts = circshift([helper("scale", "mul"), helper("shift", "xor"), kernel], n)
    spelt = join("\\" * string(byte; base=16, pad=2) for byte in codeunits(file * "\0"))
    return """
        target triple = "$(triple(job))"
        @exception$n = private addrspace(1) constant [$(sizeof(file) + 1) x i8] c"$spelt"
        $(join(parts, "\n"))"""
end

atomic(operation) = "atomicrmw $operation i32 addrspace(1)* %p, i32 %c monotonic\n"
triple(job) = job.target isa PTXCompilerTarget ? "nvptx64-nvidia-cuda" : "amdgcn-amd-amdhsa"
mcgen(job, ir, format) = String(emit(ir, triple(job), job.target.cpu, format == :obj))
'''


def name_it(monkeypatch):
    monkeypatch.setitem(worlds.STDLIBS, "GPUCompiler", UUID)


def source(last_step="1.3", instructions="atomic(operation)"):
    """The body of its module. `instructions` is the IR of a kernel that asks for `operation`."""
    own = f"instructions(operation) = {instructions}\n{LAST_STEPS[last_step]}"
    return f"{LIBLLVM.read_text()}\n{_COMPILER}\n{own}"
