# Usage: pkg.jl MODE IMAGE PLAN.toml FOLDER STEP...
# IMAGE is a folder with LockstepPkg and its compiled code, or "". See job/install/pkg_image.py.
# With the MODE "existing", it is loaded only if that code suits this Julia's options.
const MODE = popfirst!(ARGS)

# Small registries make little garbage, and one collection would take a fifth of this process's time.
let registries = readdir(joinpath(DEPOT_PATH[1], "registries"); join=true)
    GC.enable(any(each -> filesize(joinpath(each, "Registry.toml")) > 2^16, registries))
end

function load_image(folder)
    pushfirst!(LOAD_PATH, folder)
    pushfirst!(DEPOT_PATH, folder)
    try
        is_usable = MODE == "compile" || Base.isprecompiled(Base.identify_package("LockstepPkg"))
        is_usable && @eval import LockstepPkg
    catch error
        @warn "Pkg will compile its methods anew." error
    end
    popfirst!(LOAD_PATH)
    popfirst!(DEPOT_PATH)
end

isempty(ARGS[1]) || load_image(ARGS[1])
@isdefined(LockstepPkg) || include("LockstepPkg.jl")
LockstepPkg.set_up()
LockstepPkg.main()
