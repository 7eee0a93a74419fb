"""A GitHub that remembers, on loopback: real git, and an API held to its official description.

def test_a_merge(github, world):
    world.add("Mid")
    mid = github.host(world, "Mid.jl")            # see server.py for the scene
    mid.commit({"NEWS.md": "…"}, branch="news")   # see model.py for what people do
    mid.open_pull("news").merge("squash")
    github.faults.fail_write(2, landed=True)      # see ../standin.py for faults and the log
"""
