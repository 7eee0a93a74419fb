"""Reading a rollout's upstreams, branches, pull requests and releases into a snapshot."""
