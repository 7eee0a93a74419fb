"""Playing a pipeline's rounds, with a stand-in for its jobs."""

from lockstep.job.document import Job
from tests.support.pretend import pretend_result
from tests.support.services.buildkite import validated
from tests.support.world import write

INSTALL = "https://example.invalid/lockstep#v1"


def play(world, pretend, *args, form="actions", answer=pretend_result, between=None, on_round=None):
    """Each round's jobs, and the run that gave the verdict."""
    world.manifest["install"], rounds = INSTALL, []
    while True:
        flags = ("--format", form, "--round", len(rounds) + 1, "--json")
        done = pretend.run(world, "pipeline", *args, *flags)
        document = done.json["pipeline"]
        if form == "actions":
            packed = [each["job"] for each in document["include"]]
        else:
            packed = [each["env"].get("LOCKSTEP_JOB") for each in validated(document)[:-1]]
        if not packed:
            return rounds, done
        assert done.code == 0
        if on_round:
            on_round(done)
        rounds.append([Job.unpack(each) for each in packed])
        for job in rounds[-1]:
            if result := answer(job):
                write(world.root, {f"lockstep-results/{job.id}.json": result.model_dump_json()})
        if between:
            between(len(rounds))


def verdicts(done):
    return {(each["repo"], each["suite"]): each["verdict"] for each in done.json["results"]}
