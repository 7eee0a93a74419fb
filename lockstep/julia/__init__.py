"""Julia's formats, read as Pkg reads them, and the Julia program itself."""
