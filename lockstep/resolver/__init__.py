"""What installs together, by Pkg's rules and without Julia."""
