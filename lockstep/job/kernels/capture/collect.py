"""From the code that scripts/observe_kernels.jl kept to the Capture of a Result."""

import re
import shutil
import time
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lockstep import limits
from lockstep.job.evidence.normalize import Normalizer
from lockstep.job.kernels import code
from lockstep.job.kernels.capture import addresses
from lockstep.job.kernels.capture.canonical import short_hash
from lockstep.job.kernels.capture.code_object import CodeObject
from lockstep.job.kernels.capture.gcn import canonical_gcn
from lockstep.job.kernels.capture.ptx import canonical_ptx
from lockstep.job.kernels.document import Capture, CapturedKernel
from lockstep.job.worker import job_folder
from lockstep.job.workspace import Run, Workspace

TABLE_BYTES = 4 * limits.MIB
CODE_BYTES = 2 * limits.MIB
SIGNATURE_CHARACTERS = (300, 200, 120, 60, 30)  # the first at which the table fits
# Assembling every kernel again may hold a GPU agent for this share of the suite's own time.
PTXAS_SHARE, PTXAS_LEAST_SECONDS = 0.25, 60

_TARGET = re.compile(rb"\.target\s+(sm_\w{1,8})|amdhsa--(gfx[0-9a-z]{1,8})")
_MEASURE = Path(__file__).with_name("measure.jl")


def collect(job_id: str, run: Run, workspace: Workspace, normalizer: Normalizer) -> Capture | None:
    """None where the suite never loaded GPUCompiler. Trouble here never fails the job."""
    portable = partial(normalizer.text, most=limits.MIB)
    problems = [portable(why)[:300] for (why,) in run["uncaptured"][:1]]
    if not (run["capturing"] or problems):
        return None
    try:
        reader = _Reader(workspace, portable, _archive(job_id))
        with reader.archive:
            kernels = reader.read(run)
        capture = fitted(kernels)
        wanted = stored_code(job_id, workspace.task.kernel_code)
    except (OSError, ValueError) as error:
        return Capture(problem=portable(str(error))[:300])
    return capture.model_copy(update={"problem": "".join(problems), "code": _within(wanted)})


def fitted(kernels: Iterable[CapturedKernel]) -> Capture:
    """With signatures cut short and then, if need be, without the kernels whose keys are last."""
    ordered = sorted(kernels, key=lambda each: each[:5])
    for most in SIGNATURE_CHARACTERS:
        rows = tuple(each._replace(signature=_cut(each.signature, most)) for each in ordered)
        if (size := len(Capture(kernels=rows).model_dump_json().encode())) <= TABLE_BYTES:
            return Capture(kernels=rows)
    first_left_out = rows[len(rows) * TABLE_BYTES // size].key
    kept = tuple(each for each in rows if each.key < first_left_out)
    return Capture(kernels=kept, left_out=len(rows) - len(kept))


def stored_code(job_id: str, digests: Collection[str]) -> dict[str, str]:
    """The canonical code of those that the job compiled, if it ran on this machine."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(_archive(job_id)) as archive:
        return {each: archive.read(each).decode() for each in {*digests} & {*archive.namelist()}}
    return {}


def _archive(job_id: str) -> Path:
    return job_folder(job_id) / "kernels.zip"


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _within(texts: dict[str, str]) -> dict[str, str]:
    kept, room = {}, CODE_BYTES
    for digest, text in sorted(texts.items(), key=lambda item: len(item[1])):
        if (room := room - len(text.encode())) >= 0:
            kept[digest] = text
    return kept


class _Reader:
    """Hashes, measures and archives each distinct piece of code once."""

    def __init__(self, workspace: Workspace, portable: Callable[[str], str], archive: Path) -> None:
        self._workspace, self._portable = workspace, portable
        self._folder = workspace.new_folder()  # where measure.jl finds its work
        self._measures: dict[str, dict[str, Any]] = {}
        self._objects: dict[str, tuple[str, frozenset[int]]] = {}  # target and halves, by digest
        archive.parent.mkdir(parents=True, exist_ok=True)
        self.archive = zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    def read(self, run: Run) -> list[CapturedKernel]:
        kernels = set(self._kernels(run))
        self._assemble([path for (path,) in run["ptxas"]])
        self._disassemble()
        return [each._replace(**self._measures[each.digest]) for each in kernels]

    def _kernels(self, run: Run) -> Iterator[CapturedKernel]:
        for file, signature, place, *constants in run["kernel"]:
            path = run.folder / Path(file).name
            emitted = b"" if path.is_symlink() else path.read_bytes()
            if not (found := _TARGET.search(emitted)):
                raise ValueError(f"the code of {signature[:100]} is neither PTX nor GCN")
            target = found[found.lastindex or 0].decode()
            key = short_hash(f"{target} {signature}")
            digest = self._digest(emitted, target, addresses.halves(map(int, constants)))
            yield CapturedKernel(key, signature, _cut(self._portable(place), 60), target, digest)

    def _digest(self, emitted: bytes, target: str, halves: frozenset[int]) -> str:
        is_ptx = target.startswith("sm_")
        code_object = CodeObject(emitted, halves) if code.is_amd_object(emitted) else None
        if code_object:
            text, digest = code_object.canonical({}, self._portable)
        elif is_ptx:
            text, digest = canonical_ptx(emitted, self._portable)
        else:
            text, digest = canonical_gcn(emitted, self._portable, halves)
        if digest in self._measures:
            return digest
        measures = self._measures[digest] = {}
        if is_ptx:
            measures["instructions"] = code.ptx_instructions(text)
            (self._folder / f"{digest}.ptx").write_text(code.bare_ptx(emitted), "utf-8")
        else:
            measures["registers"], measures["spills"] = code.amd_measures(emitted)
            measures["instructions"] = None if code_object else code.amd_instructions(text)
        if code_object:
            self._objects[digest] = target, halves
            (self._folder / f"{digest}.{target}").write_bytes(emitted)
            ranges = "".join(f"{start} {size}\n" for start, size in code_object.functions)
            (self._folder / f"{digest}.functions").write_text(ranges)
        else:
            self.archive.writestr(digest, text)
        return digest

    def _assemble(self, suites_own: list[str]) -> None:
        ptxas = next(filter(None, map(shutil.which, [*suites_own, "ptxas"])), None)
        if not (ptxas and any(self._folder.glob("*.ptx"))):
            return
        spent = self._workspace.task.timeout - (self._workspace.deadline - time.monotonic())
        self._measure("ptxas", str(max(PTXAS_LEAST_SECONDS, PTXAS_SHARE * spent)), ptxas)
        for said in self._folder.glob("*.said"):
            measures = self._measures.get(said.stem, {})
            measures["registers"], measures["spills"] = code.ptxas_measures(
                said.read_text("latin-1")
            )

    def _disassemble(self) -> None:
        for target in {target for target, _ in self._objects.values()}:
            self._measure("disassemble", target)
        for digest, (target, halves) in self._objects.items():
            disassembly, listing = {}, self._folder / f"{digest}.listing"
            for line in listing.read_text("latin-1").splitlines() if listing.exists() else ():
                at, size, instruction = line.split(" ", 2)
                disassembly[int(at)] = max(4, int(size)), instruction
            self._measures[digest]["instructions"] = len(disassembly) or None
            code_object = CodeObject((self._folder / f"{digest}.{target}").read_bytes(), halves)
            self.archive.writestr(digest, code_object.canonical(disassembly, self._portable).text)

    def _measure(self, *arguments: str) -> None:
        """As one of the job's processes, since the suite chose the ptxas."""
        self._workspace.run(self._folder, [_MEASURE, self._folder, *arguments])
