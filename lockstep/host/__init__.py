"""This machine: files, processes, git, downloads and installed programs."""
