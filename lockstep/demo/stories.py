"""What the demo plays. Each step is one move by the maintainers and lockstep's answer to it."""

from dataclasses import dataclass
from typing import Any

from lockstep.demo.ecosystem import APP, COMPILER, CUDA, CUDA_CORE, JLL, ROCM, ToyEcosystem
from lockstep.demo.terminal import Terminal

MAJORS = ("ToyLLVM_jll@2.0.0", f"ToyCompiler=repos/{COMPILER}#llvm-2")
MINOR = "ToyCompiler@2.1.0"
MISCOMPILE = f"ToyCompiler=repos/{COMPILER}#cheap-atomics"


@dataclass(frozen=True)
class Stories:
    toys: ToyEcosystem
    terminal: Terminal

    def set_of_majors(self) -> None:
        self.terminal.heading("A set of majors")
        self.plan_majors()
        self.test_majors()
        self.start_majors()
        self.release_compiler()
        self.release_back_ends()

    def break_inside_the_bounds(self) -> None:
        self.terminal.heading("A break inside the bounds")
        self.release_minor()
        self.start_fix()
        self.release_fix()

    def plan_majors(self) -> None:
        self.terminal.say(
            "ToyLLVM_jll 2 replaces a program with a library. The compiler follows on its branch "
            "llvm-2, which is breaking too. What is in the way?"
        )
        self.toys.propose(JLL, "llvm-2")
        self.toys.merge(JLL, "llvm-2")
        self.toys.register(JLL)
        self.toys.propose(COMPILER, "llvm-2")
        self.terminal.run("plan", *MAJORS)
        blocked = sorted(
            (repo["repo"], bound["path"], bound["dependency"])
            for repo in self.terminal.ask("plan", *MAJORS)["repos"]
            for bound in repo["bounds"]
            if not bound["admits"] and repo["repo"] != COMPILER
        )
        told = [
            (CUDA, f"{CUDA_CORE}/Project.toml", "ToyCompiler"),
            (ROCM, "Project.toml", "ToyCompiler"),
            (ROCM, "Project.toml", "ToyLLVM_jll"),
        ]
        self.terminal.expect("the bounds in the way", blocked, told)

    def test_majors(self) -> None:
        self.terminal.say(
            "Neither back-end can be installed with the two, so lockstep lifts the bounds in "
            "scratch copies. The compiler ships a migration rule, which adapts ToyCUDA. ToyROCm's "
            "maintainer has pushed a branch that is also named llvm-2."
        )
        self.toys.propose(ROCM, "llvm-2")
        self._test(*MAJORS, verdicts={CUDA: "adapted", ROCM: "adapted"})

    def start_majors(self) -> None:
        self.terminal.say("Each back-end gets one branch, which waits for the compiler.")
        self.terminal.run("start", *MAJORS, "--name", "llvm-2")
        self._expect_state("llvm-2", "awaiting-upstream-merge", CUDA, ROCM)

    def release_compiler(self) -> None:
        self.terminal.say("The compiler's maintainers merge their branch.")
        self.toys.merge(COMPILER, "llvm-2")
        self.terminal.run("sync")
        self._expect_state("llvm-2", "awaiting-release", CUDA, ROCM)

        self.terminal.say("They register 2.0.0. The back-ends are tested with the release.")
        self.toys.register(COMPILER)
        self.terminal.run("sync")
        self._expect_state("llvm-2", "ready", CUDA, ROCM)

    def release_back_ends(self) -> None:
        self.terminal.say("The back-ends merge and release. Every main is tested once more.")
        self.toys.merge(CUDA, "lockstep/llvm-2")
        self.toys.release(CUDA, "1.1.0", CUDA_CORE)
        self.toys.release(CUDA, "1.1.0")
        self.toys.merge(ROCM, "lockstep/llvm-2")
        self.toys.release(ROCM, "1.1.0")
        self._finish("llvm-2")

    def release_minor(self) -> None:
        self.terminal.say(
            "ToyCompiler 2.1.0 is a minor release, which every bound admits. It changes an "
            "internal function that ToyROCm calls. Compiling for gfx1030 and gfx90a shows the "
            "break, on a machine that needs neither."
        )
        self.toys.propose(COMPILER, "tuning")
        self.toys.merge(COMPILER, "tuning")
        self.toys.release(COMPILER, "2.1.0")
        self._test(MINOR, verdicts={CUDA: "green", ROCM: "regressed"}, exit_code=1)

    def start_fix(self) -> None:
        self.terminal.say(
            "ToyROCm's maintainer writes a fix. It fails with ToyCompiler 2.0, so lockstep raises "
            "the floor to 2.1."
        )
        self.toys.propose(ROCM, "pass-target")
        self.terminal.run("start", MINOR, "--name", "compiler-2.1", "--pair", f"{ROCM}=pass-target")
        self._expect_state("compiler-2.1", "ready", ROCM)

    def release_fix(self) -> None:
        self.terminal.say("The fix is merged and released, and main is green again.")
        self.toys.merge(ROCM, "lockstep/compiler-2.1")
        self.toys.release(ROCM, "1.1.1")
        bound = self.toys.project(ROCM)["compat"]["ToyCompiler"]
        self.terminal.expect("ToyROCm's bound on the compiler", bound, "2.1")
        self._finish("compiler-2.1")

    def leave_a_miscompile(self) -> None:
        """For the user to try: only a launch can catch it."""
        self.toys.propose(COMPILER, "cheap-atomics")
        self.toys.propose(CUDA, "declare-atomics")

    def _test(self, *bumps: str, verdicts: dict[str, str], exit_code: int = 0) -> None:
        self.terminal.run("test", *bumps, exit_code=exit_code)
        results = self.terminal.ask("test", *bumps)["results"]
        for repo, verdict in verdicts.items():
            found = {result["verdict"] for result in results if result["repo"] == repo}
            self.terminal.expect(f"the verdict on {repo}", found, {verdict})

    def _finish(self, rollout: str) -> None:
        self.terminal.run("sync")
        self.terminal.run("status")
        self._expect_state(rollout, "confirmed", CUDA, ROCM, APP)
        self.terminal.expect(f"whether {rollout} is done", self._status(rollout)["done"], True)

    def _expect_state(self, rollout: str, state: str, *repos: str) -> None:
        states = {each["repo"]: each["state"] for each in self._status(rollout)["repos"]}
        for repo in repos:
            self.terminal.expect(f"the state of {repo}", states.get(repo), state)

    def _status(self, rollout: str) -> Any:
        rollouts = {each["name"]: each for each in self.terminal.ask("status")["rollouts"]}
        return rollouts.get(rollout, {"repos": [], "done": False})
