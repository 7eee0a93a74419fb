"""Questions on all of General, beside Pkg, and on a generated registry ten times as large."""

import hashlib
import io
import os
import re
import shutil
import statistics
import tarfile
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks.harness import LOCKSTEP, SHARED, Cost, Figure, cost, scratch
from lockstep.host import paths
from lockstep.julia.registry import contents
from lockstep.julia.registry.package import UUID_PATTERN
from lockstep.julia.toolchain import find_julia

GENERAL = SHARED / "registry/General.toml"
GROWTH = 10
RUNS = 3

PKG_DEPENDENTS = """
using Pkg
const R = Pkg.Registry
registry = R.RegistryInstance(ARGS[1])
target = only(R.uuids_from_name(registry, "GPUCompiler"))
for (uuid, entry) in registry
    info = R.registry_info(entry)
    versions = [v for (v, about) in info.version_info if !about.yanked]
    isempty(versions) && continue
    latest = maximum(versions)
    for table in (info.deps, info.weak_deps), (span, deps) in table
        latest in span && target in values(deps) && println(entry.name)
    end
end
"""
# Resolution alone: `Pkg.add` would go on to download.
PKG_RESOLVE = """
using Pkg
registry = Pkg.Registry.RegistryInstance(ARGS[1])
wanted = [
    PackageSpec(; name, uuid = only(Pkg.Registry.uuids_from_name(registry, name)))
    for name in ("CUDA", "AMDGPU", "Enzyme")
]
env = Pkg.Types.EnvCache(joinpath(mktempdir(), "Project.toml"))
Pkg.Operations.resolve_versions!(env, [registry], wanted, VERSION, false)
foreach(each -> println(each.name, " ", each.version), wanted)
"""


def measure():
    if not GENERAL.exists():
        print(f"skipped: there is no registry at {GENERAL}")
        return
    with scratch() as folder:
        listing, resolving = (_pkg(script, folder) for script in (PKG_DEPENDENTS, PKG_RESOLVE))
        first = _median(lambda: _first_run(GENERAL))
        warm = _median(lambda: _ask(GENERAL, "dependents", "GPUCompiler"))
        yield _ratio("dependents GPUCompiler, first run", first, listing, "Pkg", 1.0)
        yield _ratio("dependents GPUCompiler, afterwards", warm, listing, "Pkg", 0.06)
        peaks = (
            f"first run {first.mib:.0f} MiB, later {warm.mib:.0f} MiB, Pkg {listing.mib:.0f} MiB"
        )
        yield Figure("dependents GPUCompiler, MiB", max(first.mib, warm.mib), 100, peaks)

        ours = _median(lambda: _ask(GENERAL, "resolve", "CUDA", "AMDGPU", "Enzyme"))
        yield _ratio("resolve CUDA AMDGPU Enzyme", ours, resolving, "Pkg", 0.1)
        ours = _ask(GENERAL, "dependents", "Adapt@5.0.0", "--transitive")
        name = "dependents Adapt@5.0.0 --transitive"
        yield _ratio(name, ours, resolving, "one resolution by Pkg", 4)
        yield Figure(f"{name}, MiB", ours.mib, 1536, f"Pkg {resolving.mib:.0f} MiB")

        # A child's peak memory starts from its parent's, so this process has to stay small.
        large = folder / "large.tar.gz"
        with ProcessPoolExecutor(1) as pool:
            pool.submit(_generate, large).result()
        first, large_first = _first_run(GENERAL), _first_run(large)
        name = f"{GROWTH} times the registry"
        yield _ratio(f"{name}, indexing", large_first, first, "General", 1.2 * GROWTH)
        peaks = f"{large_first.mib:.0f} MiB, General {first.mib:.0f} MiB"
        yield Figure(f"{name}, indexing memory", large_first.mib / first.mib, GROWTH, peaks)
        large_warm = _median(lambda: _ask(large, "dependents", "GPUCompiler"))
        warm = _median(lambda: _ask(GENERAL, "dependents", "GPUCompiler"))
        yield _ratio(f"{name}, a direct query", large_warm, warm, "General", 1.25)


def _ratio(name, ours, peer, peer_name, at_most):
    beside = f"{ours.seconds:.2f} s, {peer_name} {peer.seconds:.2f} s"
    return Figure(name, ours.seconds / peer.seconds, at_most, beside)


def _succeeding(command, **options):
    spent = cost(command, **options)
    assert spent.exit_code == 0, f"exit {spent.exit_code}: {command}"
    return spent


def _median(run):
    costs = [run() for _ in range(RUNS)]
    return Cost(statistics.median(c.seconds for c in costs), max(c.mib for c in costs), 0)


def _ask(registry, *question):
    return _succeeding([*LOCKSTEP, *question, "--registry", registry])


def _first_run(registry):
    shutil.rmtree(paths.cache() / "registries", ignore_errors=True)
    return _ask(registry, "dependents", "GPUCompiler")


def _pkg(script, folder):
    julia = find_julia("1.12")
    depots = os.pathsep.join(map(str, [folder / "depot", *julia.bundled_depots]))
    command = [julia.executable, "--startup-file=no", "-e", script, GENERAL]
    return _median(lambda: _succeeding(command, env=os.environ | {"JULIA_DEPOT_PATH": depots}))


def _generate(path):
    """General, and copies of it under other names and UUIDs, each depending within itself."""
    found = contents.read(GENERAL.with_name("General.tar.gz"))
    head, _, listed = found.pop("Registry.toml").decode().partition("[packages]\n")
    registered = set(re.findall(UUID_PATTERN, listed))

    def copied(text, copy):
        def other(match):
            fresh = hashlib.sha256(f"{copy}{match[0]}".encode()).hexdigest()[:12]
            return match[0][:-12] + fresh if match[0] in registered else match[0]

        text = re.sub(UUID_PATTERN, other, text)
        return text.replace('name = "', f'name = "C{copy}').replace('path = "', f'path = "{copy}/')

    with tarfile.open(path, "w:gz", compresslevel=1) as tarball:

        def add(name, data):
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tarball.addfile(member, io.BytesIO(data))

        copies = range(1, GROWTH)
        listings = "".join(copied(listed, copy) for copy in copies)
        add("Registry.toml", f"{head}[packages]\n{listed}{listings}".encode())
        for name, data in found.items():
            add(name, data)
            for copy in copies:
                add(f"{copy}/{name}", copied(data.decode(), copy).encode())
    # lockstep reads a file again for as long as it is too new for its timestamp to be trusted.
    os.utime(path, (time.time() - 60,) * 2)
