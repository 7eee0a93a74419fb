# Internal, though back-ends that emit their own objects call it.
function lower(f, types, device)
    host = host_ir(f, Tuple{typeof(device),types...})
    kernel = match(r"^define [^@]*(@julia_\w+\(.*\)).*\{\n((?s:.*?))^\}"m, host)
    signature, body = kernel.captures
    intrinsics = [found.match for found in eachmatch(r"^declare .*@llvm\.[^#\n]*"m, host)]
    """
    target triple = "$(triple(device))"
    define $(convention(device)) void $signature {
    $(replace(body, r", ![a-z.]+ !\d+| #\d+" => ""))}
    $(join(intrinsics, '\n'))
    """
end

"Julia's optimised IR, less what ties a function to Julia's runtime."
function host_ir(f, signature)
    params = Base.CodegenParams(gcstack_arg=false, safepoint_on_entry=false, debug_info_kind=Cint(0))
    native, wrapper, raw, whole_module, optimise, binary = false, false, true, true, true, false
    InteractiveUtils._dump_function(f, signature, native, wrapper, raw, whole_module, :att,
                                    optimise, :none, binary, params)
end
