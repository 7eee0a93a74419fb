"""The kernels that any suite compiles through GPUCompiler, in a form that two runs can compare."""
