"""`lockstep test` with real Julia, on dependents of Base1."""


def results_of(world, *args):
    """The exit code, and each package's result."""
    done = world.run("test", *args, "--json")
    print(done.out[:20_000], done.err[-2000:])  # shown when a test fails
    return done.code, {each["package"]: each for each in done.json["results"]}


def verdicts(results):
    return {name: each["verdict"] for name, each in results.items()}


def user(world, name, tests, bound="1", **options):
    """A dependent whose tests know Base1 as B."""
    world.add(name, deps={"Base1": bound}, tests=f"B = {name}.Base1\n{tests}", **options)
