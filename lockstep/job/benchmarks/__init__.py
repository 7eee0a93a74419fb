"""Benchmark suites: timing both sides, and the files and units that timings come in."""
