"""Carrying one back-end's fix over to a sibling, in the sibling's own words."""
