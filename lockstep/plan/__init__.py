"""The ecosystem, its graph of bounds, and what a bump does to it."""
