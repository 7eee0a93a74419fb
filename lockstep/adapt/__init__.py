"""Adapted code: paired, derived or ported, and what is left for a person."""
