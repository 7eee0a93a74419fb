"""Reading device code: PTX text, AMD assembly listings and AMD code objects."""

import re

from lockstep.job.kernels.document import Kernel

# Julia numbers its symbols by a counter that depends on all that it compiled earlier.
_GENERATED = re.compile(
    r"(?<![\w$])((?:_Z\d+)?_?(?:julia|japi\d|jfptr|j\d?|jl_global|jl_sym)_[\w$]*?)"
    r"(\d+)(?=(?:_param_\d+)?(?![\w$]))"
)
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_DEBUG_LINE = re.compile(r"^[ \t]*\.(?:loc|file)\s.*$", re.MULTILINE)
_DEBUG_SECTION = re.compile(r"\.section\s+\.debug_\w+\s*\{[^}]*\}")
_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?")
_PTX_INSTRUCTION = re.compile(r"(?:^|(?<=[;{}:]))\s*(?:@!?%?\w+\s+)?[a-z][\w.:]*(?:\s[^;]*)?;")
_AMD_INSTRUCTION = re.compile(r"^[ \t]+[a-z]+_\w+(?:\s|$)", re.MULTILINE)
_REGISTER_BYTES = 4
_EM_AMDGPU = 224


def plain_ptx(kernel: Kernel) -> tuple[str, str]:
    """Its code and entry, without comments, debug lines or the numbers of generated symbols."""
    numbers: dict[str, int] = {}

    def renumbered(symbol: re.Match[str]) -> str:
        return f"{symbol[1]}{numbers.setdefault(symbol[2], len(numbers))}"

    text = bare_ptx(kernel.code)
    return _GENERATED.sub(renumbered, text), _GENERATED.sub(renumbered, kernel.entry)


def bare_ptx(code: bytes) -> str:
    """Without comments, debug information, indentation or blank lines."""
    text = _COMMENT.sub(lambda found: found[1] or "", code.decode(errors="replace"))
    text = _DEBUG_SECTION.sub("", _DEBUG_LINE.sub("", text.replace("\0", "")))
    text = re.sub(r"(\.target\s.*),\s*debug\b", r"\1", text)
    return "".join(f"{bare}\n" for line in text.splitlines() if (bare := line.strip()))


def ptx_entries(ptx: str) -> dict[str, int]:
    """Each kernel's symbol, and how many parameters it takes."""
    entries = _ENTRY.findall(_COMMENT.sub("", ptx))
    return {name: parameters.count(".param") for name, parameters in entries}


def ptx_instructions(plain: str) -> int:
    without_labels = re.sub(r"^[\w$]+:(?!:)", "", plain, flags=re.MULTILINE)
    return len(_PTX_INSTRUCTION.findall(without_labels))


def ptxas_measures(said: str) -> tuple[int | None, int]:
    """Registers and spilled bytes, from what `ptxas --verbose` said."""
    registers = max(map(int, re.findall(r"Used (\d+) registers", said)), default=None)
    return registers, sum(map(int, re.findall(r"(\d+) bytes spill stores", said)))


def amd_instructions(listing: str) -> int:
    return len(_AMD_INSTRUCTION.findall(listing.partition(".amdgpu_metadata")[0]))


def is_amd_object(code: bytes) -> bool:
    return code.startswith(b"\x7fELF") and int.from_bytes(code[18:20], "little") == _EM_AMDGPU


def amd_measures(code: bytes) -> tuple[int | None, int]:
    """Vector registers and spilled bytes, from the metadata of an object or a listing."""
    spilled = sum(_amd_count(code, f".{kind}gpr_spill_count") or 0 for kind in "vs")
    return _amd_count(code, ".vgpr_count"), spilled * _REGISTER_BYTES


def _amd_count(code: bytes, key: str) -> int | None:
    """The largest value of `key`. A listing has YAML, and an object MessagePack."""
    name = re.escape(key.encode())
    packed = re.escape(bytes([0xA0 + len(key)])) + name + rb"(?:([\x00-\x7f])|\xcc(.)|\xcd(..))"
    values = [int.from_bytes(b"".join(forms)) for forms in re.findall(packed, code, re.DOTALL)]
    return max([*values, *map(int, re.findall(name + rb": +(\d+)", code))], default=None)
