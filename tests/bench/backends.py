"""What the `landlock` backend's warden costs, beside the `native` backend."""
from bench import bearing, launch, output, project, show, time_ms

FILES = (
    "import os, shutil; os.mkdir('new'); "
    "[open(f'new/{n}', 'w').close() for n in range(2000)]; shutil.rmtree('new')"
)
WORK = (("true", 100, ["true"]), ("2,000 new files", 10, ["python3", "-c", FILES]))


def main():
    with project():
        flags = ("--worktree", "w", "--allow", "sandbox:landlock")
        environment = bearing(output("writ", "token", "mint", "worker", *flags))
        for name, rounds, command in WORK:
            times = {"native": [], "landlock": []}
            for backend in list(times) * rounds:
                line = ("writ", "run", "--backend", backend, "--", *command)
                times[backend].append(time_ms(*line, env=environment))
            show(f"{name}, native", times["native"])
            show(f"{name}, landlock", times["landlock"], times["native"])


if __name__ == "__main__":
    launch(main)
