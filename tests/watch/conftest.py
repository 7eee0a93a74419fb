import pytest


@pytest.fixture
def watch(world, pretend):
    """One run, which must succeed. Its `jobs` are the labels of those that it ran."""

    def run(*options):
        before = len(pretend.jobs)
        done = pretend.run(world, "watch", *options)
        assert done.code == 0, done.out + done.err
        done.jobs = [job.label for job in pretend.jobs[before:]]
        return done

    return run
