"""Workers that do random things to files, while the user edits too and Writ is killed."""
import os
import random
import re
import shutil
import threading
from pathlib import Path

from files_harness import FilesTest, OnBubblewrap, OnLandlock, all_below, describe
from harness import write
from processes import stat_fields

CHAOS = Path(__file__).parents[1] / "support/file_chaos.py"
FIRST_SEED = int(os.environ.get("WRIT_TEST_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("WRIT_TEST_SEEDS", 2)))

TRACKED = {
    ".gitignore": "*.log\ndata\n", "src/clean.c": "clean", "src/dirty.c": "committed",
    ".vscode/settings.json": "obeyed", "pkg/.mcp.json": "obeyed", "locked/keep": "denied",
}
SECRETS = {".env": "canary", "app/.env": "canary", "app/deep/id_rsa": "canary"}
WORK = {
    "src/dirty.c": "edited", "notes.txt": "untracked", "run.log": "ignored",
    "data/results.csv": "results", "data/old/rows": "rows", "app/draft": "draft",
}
PLAIN = [*WORK, "src/clean.c", "src", "data", "data/old", "a", "b", "a/x", "b/x", "a/b", "src/new"]
DENIED = [
    *SECRETS, ".vscode/settings.json", "pkg/.mcp.json", "locked/keep", "app", "app/deep", "pkg",
    "locked", ".vscode", "locked/new", "a/x.lock", "keys/.env", "keys", "a/.env", "a/keep",
]
OBEYED = [".vscode/new", ".claude", ".claude/settings.json", "a/.vscode", "a/.envrc", "b/.git"]


def outcomes(log):
    """Where a path is spelled oddly, a call can be wrong in two ways, and either error will do."""
    return [re.sub(r"(/\.?'.*) E\w+$", r"\1 fails", line) for line in log.splitlines()]


class Chaos(FilesTest):
    def setUp(self):
        super().setUp()
        self.commit(TRACKED)
        self.program = shutil.copy(CHAOS, self.scratch)
        self.token = self.mint(
            "worker", "--allow", f"sandbox:{self.BACKEND}", "--allow", f"read:{self.program}",
            "--deny", "write:locked", "--deny", "write:**/*.lock",
        )

    def prepare(self, name):
        root = self.worktree(name)
        self.git("worktree", "add", "-q", "-b", f"writ/{name}", root)
        for path, text in {**SECRETS, **WORK}.items():
            write(root / path, text)
        return root

    def worker_in(self, root, *arguments):
        command = ("python3", self.program, *map(str, arguments))
        with (self.scratch / f"{root.name}.out").open("a") as output:
            return self.spawn("writ", "run", *command, token=self.token, cwd=root, stdout=output)

    def assert_undo_restores(self, root):
        self.writ("undo", cwd=root, status=None)
        self.assertEqual({name: describe(root / name)[1] for name in WORK},
                         {name: text.encode() for name, text in WORK.items()})


class Random(Chaos):
    def test_allowed_calls_end_as_they_do_outside(self):
        names = [name for name in PLAIN if name != "app/draft"] + ["a/", "b/.", "a/../b", "a/b/x"]
        for seed in SEEDS:
            with self.subTest(seed=seed):
                inside, outside = self.prepare(f"in{seed}"), self.prepare(f"out{seed}")
                command = ("python3", self.program, str(seed), "1500", *names)
                results = (
                    self.writ("run", "--", *command, token=self.token, cwd=inside).stdout,
                    self.execute(*command, cwd=outside).stdout,
                )
                for ours, kernels in zip(*map(outcomes, results), strict=True):
                    self.assertEqual(ours, kernels)
                self.assertEqual(*(
                    {name: describe(root / name) for name in all_below(root)}
                    for root in (inside, outside)
                ))

    def edit_as_the_user(self, root, seed, stop, saved, faults):
        dice = random.Random(seed)
        while not stop.wait(0.002):
            name = dice.choice(("keys/.env", "mine/notes", f"mine/{dice.randrange(9)}/.npmrc"))
            saved[name] = f"saved {dice.random()}"
            write(root / "mine/draft", saved[name])
            (root / name).parent.mkdir(exist_ok=True)
            (root / "mine/draft").rename(root / name)
            faults += [name for name in (".vscode/new", ".claude/settings.json")
                       if os.path.lexists(root / name)]

    def test_nothing_denied_changes_and_nothing_is_lost(self):
        fixed = [*SECRETS, ".vscode/settings.json", "pkg/.mcp.json", "locked/keep"]
        for seed in SEEDS:
            with self.subTest(seed=seed):
                root = self.prepare(f"w{seed}")
                write(root / "keys/.env", "first")
                before = {name: (describe(root / name), (root / name).stat().st_ctime_ns)
                          for name in fixed}
                stop, saved, faults = threading.Event(), {}, []
                user = threading.Thread(
                    target=self.edit_as_the_user, args=(root, seed, stop, saved, faults))
                front = self.worker_in(root, seed, 2500, "race", *PLAIN, *DENIED, *OBEYED)
                output = self.scratch / f"{root.name}.out"
                self.wait_until(lambda: output.stat().st_size, "it is at work")
                user.start()
                try:
                    self.finish(front)
                finally:
                    stop.set()
                    user.join()

                log = output.read_text()
                self.assertNotIn("canary", log)
                self.assertGreater(log.count(" None\n"), 100)
                self.assertEqual(faults, [])
                self.assertEqual({name: (root / name).read_text() for name in saved}, saved)
                self.assertEqual(
                    [name for name in all_below(root) if name.endswith(".lock") or
                     Path(name).name in (".claude", ".git", ".envrc", ".vscode")], [".vscode"])
                self.assertEqual(os.listdir(root / "locked"), ["keep"])
                self.assert_undo_restores(root)
                self.assertEqual(before, {
                    name: (describe(root / name), (root / name).stat().st_ctime_ns)
                    for name in fixed})


class RandomOnBubblewrap(OnBubblewrap, Random):
    pass


class RandomOnLandlock(OnLandlock, Random):
    pass


class Killed(Chaos):
    LINE = (
        "echo x > notes.txt; echo x > new; mv new run.log; mv data/old data/moved; "
        "rm -r data app/draft; truncate -s 0 src/dirty.c; mkdir .claude"
    )

    def test_at_each_call_with_which_a_file_is_kept(self):
        """Whichever of Writ's processes first makes that call for the Nth time is killed."""
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"  # the leak checker cannot run under a tracer
        calls = {"pwrite64": 8, "linkat": 3, "fallocate": 1, "utimensat": 1, "copy_file_range": 2}
        statuses = set()
        for name, count in calls.items():
            for nth in range(1, count + 1):
                with self.subTest(call=name, nth=nth):
                    root = self.prepare(f"{name}-{nth}")
                    self.sh(self.token, "true", cwd=root)
                    tracer = ("strace", "-fo", "/dev/null", f"--inject={name}:signal=9:when={nth}")
                    run = ("writ", "run", "-c", self.LINE)
                    result = self.execute(*tracer, *run, token=self.token, cwd=root, status=None)
                    statuses.add(result.returncode)
                    self.assert_undo_restores(root)
        self.assertIn(124, statuses)

    def test_at_a_random_moment(self):
        for seed in SEEDS:
            for victim in ("guard", "supervisor", "front"):
                with self.subTest(seed=seed, victim=victim):
                    root = self.prepare(f"{victim}{seed}")
                    front = self.worker_in(root, seed, 10**7, *PLAIN)
                    output = self.scratch / f"{root.name}.out"
                    size = random.Random(seed).randrange(1, 9000)
                    self.wait_until(lambda: output.stat().st_size > size, "it is at work")
                    guard = self.guard_of(front)
                    supervisor = int(Path(f"/proc/{guard}/stat").read_text().split()[3])
                    os.kill({"guard": guard, "supervisor": supervisor}.get(victim, front.pid), 9)
                    self.finish(front, -9 if victim == "front" else 124)
                    self.wait_until(lambda: (stat_fields(guard) or "Z")[0] == "Z", "it ends")
                    self.assert_undo_restores(root)
