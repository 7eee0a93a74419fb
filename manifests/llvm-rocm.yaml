# A bootstrap cycle among packages that are not Julia's:
#   lockstep plan clang@16.0.6 --manifest llvm-rocm
# Clang links to HSA when it finds one, HSA needs the device libraries, and Clang compiles those.
name: llvm-rocm
external:
  clang:
    version: "15.0.7"
    needs:
      hsa: {compat: "5", at: build, optional: true}
  hsa:  # the ROCr runtime
    version: "5.4.4"
    needs:
      device-libs: {compat: "5", at: build}
  device-libs:
    version: "5.4.4"
    needs:
      clang: {compat: "15", at: build}
