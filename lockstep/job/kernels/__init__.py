"""Kernel suites: device code compiled on any machine, and launched where there is a GPU."""
