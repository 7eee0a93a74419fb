"""Stands in for cuda-bindings where there is no GPU."""
