"""The manifest, its repositories, their graph of bounds, and the bumps that move in it."""
