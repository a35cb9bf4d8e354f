"""Many workers on one repository at once."""
import contextlib
import subprocess

from git_harness import CurrentGit, GitTest, change

ROUNDS = 10


class Crowd(GitTest):
    def test_forty_worktrees_at_once_and_each_twice(self):
        token = self.mint("anywhere")
        names = [f"w{number}" for number in range(40)]
        runs = [self.spawn("writ", "run", "--worktree", name, "-c", "git status -sb; cat README.md",
                           token=token) for name in names * 2]
        for name, run in zip(names * 2, runs):
            result = self.finish(run)
            self.assertEqual(result.stdout + result.stderr, f"## writ/{name}\nreadme\n")
        self.assertEqual(len(self.git("worktree", "list").splitlines()), 41)

    def test_two_runs_share_a_worktree(self):
        shell = self.begin()
        self.run_line(change("a", "Second"))
        self.say(shell, change("b", "First"))
        self.finish(shell)
        self.assertEqual(self.subjects(), ["First", "Second"])
        self.assert_clean()


class CrowdOnCurrentGit(CurrentGit, Crowd):
    pass


class Swarm(GitTest):
    ALONE = True

    def test_64_workers_while_the_host_commits_and_collects(self):
        self.swarm(64)

    def test_workers_while_the_host_prunes_everything(self):
        self.git("config", "gc.auto", "0")
        self.swarm(6, "--prune=now")

    def swarm(self, count, *gc_options):
        # git waits a second at most for these locks, and a starved worker can hold one for longer.
        self.git("config", "core.filesRefLockTimeout", "60000")
        self.git("config", "core.packedRefsTimeout", "60000")
        names = [f"w{number}" for number in range(count)]
        tokens = [self.mint(name, "--worktree", name, "--own", f"{name}/**") for name in names]
        work = ("set -e; mkdir -p $0; echo $1 >> $0/log; git stash -qu; git stash pop -q; "
                "git add -A; git commit -qm $1")
        rounds = f'for round in $(seq {ROUNDS}); do writ run -- sh -c "$1" $0 $round || exit; done'
        # Niced, so that the tests running beside this one get their turn.
        workers = [self.spawn("nice", "sh", "-c", rounds, name, work, token=token)
                   for name, token in zip(names, tokens)]

        collections = 0
        while busy := [worker for worker in workers if worker.poll() is None]:
            collections += 1
            self.assertLess(collections, 2000, "the workers never finished")
            self.commit({"host": f"{collections}\n"})
            self.git("gc", "-q", *gc_options)
            with contextlib.suppress(subprocess.TimeoutExpired):
                busy[0].wait(0.2)

        for name, worker in zip(names, workers):
            self.finish(worker)
            self.assertEqual(self.git("diff", "--name-only", f"main...writ/{name}"), f"{name}/log")
            self.assertEqual(self.subjects(f"main..writ/{name}"),
                             [str(number) for number in range(ROUNDS, 0, -1)])
            self.assert_clean(self.worktree(name))
        self.assert_sound()
