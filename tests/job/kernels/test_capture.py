"""What two runs of one compiler differ in is ignored, and nothing else is."""

import pytest

from lockstep import limits
from lockstep.job.document import Result
from lockstep.job.kernels.capture.addresses import halves
from lockstep.job.kernels.capture.canonical import short_hash
from lockstep.job.kernels.capture.code_object import CodeObject
from lockstep.job.kernels.capture.collect import TABLE_BYTES, fitted
from lockstep.job.kernels.capture.gcn import canonical_gcn
from lockstep.job.kernels.capture.ptx import canonical_ptx
from lockstep.job.kernels.document import CapturedKernel


def spelt(text):
    return f"[{len(text) + 1}] = {{{', '.join(map(str, text.encode()))}, 0}}"


FORWARD = ".func gpu_report_exception\n(\n.param .b64 gpu_report_exception_param_0\n)\n;\n"
REPORT = """.func gpu_report_exception(
    .param .b64 gpu_report_exception_param_0
)
{
    ret;
}
"""
THROW = """.func julia_throw_boundserror_4107()
{
$L__func_begin1:
    mov.u64 %rd1, exception112;
    call.uni gpu_report_exception, (%rd1);
    bra.uni $L__BB1_2;
$L__BB1_2:
    exit;
}
"""
FILE = spelt("/tmp/job-1/source/App/test/runtests.jl")
PTX = f""".version 8.3
.target sm_90
.address_size 64
{FORWARD}.global .align 1 .b8 exception112{spelt("bounds error")};
.global .align 1 .b8 __unnamed_1{FILE};
{REPORT}{THROW}.visible .entry _Z7largest(
    .param .u64 _Z7largest_param_0
)
{{
    .loc 1 12 0
    ld.param.u64 %rd1, [_Z7largest_param_0];
    mov.u64 %rd2, 139873518436728;
    mov.u64 %rd3, 140737488355328;
    mov.u64 %rd4, __unnamed_1;
    atom.global.max.s32 %r1, [%rd1], 112;
    call.uni julia_throw_boundserror_4107, ();
    ret;
}}
"""


def portable(text):
    return text.replace("/tmp/job-1", "").replace("/tmp/job-22", "")


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        (REPORT + THROW, THROW + REPORT, True),
        (FORWARD, "", True),
        ("exception112", "exception7", True),
        ("_4107", "_19", True),
        ("BB1_", "BB0_", True),
        ("func_begin1", "func_begin0", True),
        (".loc 1 12 0", ".loc 2 13 0", True),
        ("139873518436728", "140212345678904", True),  # a symbol's address on the host
        (FILE, spelt("/tmp/job-22/source/App/test/runtests.jl"), True),
        (".max.", ".min.", False),
        (", 112;", ", 7;", False),
        ("exit;", "trap;", False),
        ("140737488355328", "70368744177664", False),  # powers of two are no addresses
        (spelt("bounds error"), spelt("divide error"), False),
        ("%rd1, exception112", "%rd1, __unnamed_1", False),
        (".version 8.3", ".version 8.5", False),
    ],
)
def test_ptx(old, new, same):
    assert old in PTX
    before, after = (
        canonical_ptx(each.encode(), portable) for each in (PTX, PTX.replace(old, new))
    )
    assert (before.digest == after.digest, before.text == after.text) == (same, same)


def test_a_function_that_is_only_declared_is_known_by_its_name_without_the_number():
    def digest(name):
        declared = f".extern .func {name} (.param .b64 {name}_param_0) .noreturn;\n"
        code = PTX.replace(THROW, declared).replace("julia_throw_boundserror_4107", name)
        return canonical_ptx(code.encode()).digest

    assert digest("julia_throw_boundserror_23375") == digest("julia_throw_boundserror_977")
    assert digest("julia_throw_boundserror_977") != digest("julia_throw_inexacterror_977")


HELPER = """    .type julia_twice_88,@function
julia_twice_88: ; @julia_twice_88
    v_lshlrev_b32_e32 v0, 1, v0
.Lfunc_end0:
    .size julia_twice_88, .Lfunc_end0-julia_twice_88
"""
KERNEL = """    .type _Z5scale,@function
_Z5scale:
    .loc 1 7 0
    s_add_u32 s4, s4, julia_twice_88@rel32@lo+4
    s_cbranch_execz .LBB1_2
.LBB1_2: ; %L12
    s_endpgm
    .amdhsa_kernel _Z5scale
        .amdhsa_next_free_vgpr 3
    .end_amdhsa_kernel
    .size _Z5scale, .Lfunc_end1-_Z5scale
"""


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        (HELPER + KERNEL, KERNEL + HELPER, True),
        ("twice_88", "twice_1204", True),
        (".LBB1_", ".LBB0_", True),
        ("%L12", "%L40", True),
        (".loc 1 7", ".loc 1 9", True),
        ("v0, 1, v0", "v0, 2, v0", False),
        ("free_vgpr 3", "free_vgpr 4", False),
    ],
)
def test_a_gcn_listing(old, new, same):
    listing = HELPER + KERNEL
    assert old in listing
    before, after = (canonical_gcn(each.encode()) for each in (listing, listing.replace(old, new)))
    assert (before.digest == after.digest) is same


def loading(address):
    high, low = divmod(address, 2**32)
    lines = [f"s_mov_b32 s0, {low:#x}", f"s_movk_i32 s1, {high:#x}", f".long 0xb001{high:04x}"]
    return KERNEL.replace("s_endpgm", "\n".join([*lines, f".quad\t{address}"])).encode()


@pytest.mark.parametrize("first", [0x7F8D_9B7C_9330, 0x7FB2_2278_6823], ids=["object", "header"])
def test_halves_are_ignored_only_where_the_ir_had_their_address(first):
    addresses = first, 0x7A01_00C4_1A08
    known = {canonical_gcn(loading(each), halves=halves([each])).digest for each in addresses}
    unknown = {canonical_gcn(loading(each)).digest for each in addresses}
    assert (len(known), len(unknown)) == (1, 2)


def test_a_code_object_that_is_cut_short_is_called_damaged():
    with pytest.raises(ValueError, match="damaged"):
        CodeObject(b"\x7fELF" + bytes(20))


def many(count):
    signature = "broadcast(" + "CuDeviceArray{Float32, 2, 1}, " * 50
    for n in range(count):
        key, digest = short_hash(f"key {n}"), short_hash(f"code {n}")
        yield CapturedKernel(key, signature, "broadcast.jl:120", "sm_90", digest, 1200, 64, 0)


def test_ten_thousand_kernels_fit_in_a_result():
    capture = fitted(many(10_000))
    assert (len(capture.kernels), capture.left_out) == (10_000, 0)
    result = Result(job="a-0", status="finished", captured=capture)
    assert len(result.model_dump_json().encode()) < limits.RESULT_BYTES
    assert Result.model_validate_json(result.model_dump_json()) == result


def test_what_does_not_fit_is_counted():
    capture = fitted(many(40_000))
    assert len(capture.kernels) + capture.left_out == 40_000
    assert 0.9 < len(capture.model_dump_json().encode()) / TABLE_BYTES < 1.01
