"""`writ swarm`."""
import json
import os
import pty
import signal
import termios
from pathlib import Path

from harness import WritTest, write


def committer(part, then="true", **fields):
    return {"actor": part, "own": f"src/{part}/**", **fields,
            "command": f"mkdir -p src/{part} && echo {part} > src/{part}/new && git add src && "
                       f"git commit -qm {part} && {then}"}


class Swarm(WritTest):
    def plan(self, *workers, **fields):
        return write(self.scratch / "plan.json", json.dumps({"workers": workers, **fields}))

    def live_actors(self):
        return {token["actor"] for token in self.writ_json("token", "list")["tokens"]} - {"admin"}

    def await_log(self, actor, text):
        log = self.scratch / f"logs/{actor}.log"
        self.wait_until(lambda: log.exists() and text in log.read_text(), f"{actor} says {text}")

    def test_outcomes_branches_and_logs(self):
        plan = self.plan(
            committer("api", "echo said"),
            {"actor": "words", "command": ["sh", "-c", 'echo "$0" >&2; exit 3', "a 'b' $c"]},
            {**committer("web"), "own": "docs/**"},
            {"actor": "slow", "command": "sleep 60", "timeout": "100ms"})
        result = self.writ("swarm", plan, "--logs", self.scratch / "logs", status=1)
        for line in (r"api: running", r"api: done", r"api +done +\w+ +writ/api +1 commit published",
                     r"words +failed \(3\)", r"web +commits refused", r"slow +timed out",
                     r"src/web/new", r"1 of 4 succeeded"):
            self.assertRegex(result.stdout, line)
        self.assertEqual((self.scratch / "logs/api.log").read_text().splitlines()[0], "said")
        self.assertEqual((self.scratch / "logs/words.log").read_text(), "a 'b' $c\n")
        self.assertEqual(self.git("show", "writ/api:src/api/new"), "api")
        self.assertEqual(self.git("rev-parse", "writ/web"), self.git("rev-parse", "main"))
        self.assertEqual(self.live_actors(), set())

    def test_jobs_limits_the_workers_at_a_time(self):
        plan = self.plan(*[committer(f"w{n}") for n in range(5)], jobs=1)
        for flags, limit in (([], 1), (["--jobs", "2"], 2)):
            result = self.writ("swarm", plan, "--json", *flags, status=None)
            running = [0]
            for line in result.stderr.splitlines():
                running.append(running[-1] + (1 if line.endswith("running") else -1))
            self.assertEqual((max(running), len(running)), (limit, 11))
        summary = json.loads(result.stdout)
        self.assertEqual([worker["actor"] for worker in summary["workers"]],
                         [f"w{n}" for n in range(5)])
        self.assertEqual(Path(summary["workers"][0]["log"]).parent.parent,
                         self.writ_home / "swarms")

    def test_every_refusal_is_listed_and_nothing_starts(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        workers = [committer("api"), {**committer("overlap"), "own": "src/**"},
                   committer("wide", allow="net:example.com"),
                   {"actor": "gated", "only": "exec:make *", "command": ["rm", "x"]},
                   {"actor": "homeless", "deny": "worktree:*", "command": "true"}]
        result = self.writ("swarm", self.plan(*workers), "--json", token=lead, status=1)
        names = [problem["worker"] for problem in json.loads(result.stdout)["problems"]]
        self.assertEqual(names, ["overlap", "wide", "gated", "homeless"])
        self.assertIn("4 problems", result.stderr)
        self.assertFalse(self.worktree("api").exists())
        self.assertEqual(self.live_actors(), {"lead"})
        self.writ("swarm", self.plan(workers[0]), token=lead)

    def test_every_malformed_worker_is_listed(self):
        good = {"actor": "a", "command": "true"}
        plan = self.plan(good, good, {"actor": "b"}, {**good, "actor": "../c"}, "d",
                         {**good, "actor": "e", "dney": []}, {**good, "actor": "f", "ttl": "x"},
                         {"actor": "g", "command": []}, {**good, "actor": "h", "worktree": "../h"})
        text = self.writ("swarm", plan, status=2).stderr
        for line in (r"worker 2 \(a\): .*line 1, column 49: worker 1 has this actor",
                     r'worker 3 \(b\): .*"command" is', r"worker 4",
                     r"worker 5: .*expected a JSON object", r'worker 6.*"dney"',
                     r"worker 7.*not a duration", r"worker 8.*empty", "worker 9", "8 problems"):
            self.assertRegex(text, line)
        self.assertIn('"job"', self.writ("swarm", self.plan(good, job=1), status=2).stderr)
        self.assertIn("from 1", self.writ("swarm", self.plan(), status=2).stderr)
        self.writ("swarm", self.plan(good), "--jobs", "0", status=2)
        self.assertIsNone(self.server_pid())

    def test_a_workers_lists_add_to_the_defaults(self):
        worker = {"actor": "a", "deny": "read:src/web/**",
                  "command": "! grep -q . README.md && ! grep -q . src/web/web.js && cat src/api/*"}
        self.writ("swarm", self.plan(worker, defaults={"deny": ["read:README.md"]}))
        self.writ("swarm", self.plan(worker), status=1)

    def test_a_lifetime_starts_with_the_worker(self):
        plan = self.plan({"actor": "first", "command": "sleep 60", "ttl": 4},
                         {"actor": "queued", "command": "true", "ttl": 4, "worktree": "first"},
                         jobs=1)
        workers = self.writ_json("swarm", plan, status=1)["workers"]
        self.assertEqual([worker["outcome"] for worker in workers], ["expired", "exited"])

    def test_a_signal_revokes_all_and_keeps_the_work(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            name = number.name
            plan = self.plan(committer(name, "echo draft > draft; echo ready; sleep 60"),
                             committer("queued"), jobs=1)
            swarm = self.spawn("writ", "swarm", plan, "--json", "--logs", self.scratch / "logs")
            self.await_log(name, "ready")
            swarm.send_signal(number)
            workers = json.loads(self.finish(swarm, 128 + number).stdout)["workers"]
            self.assertEqual([worker["outcome"] for worker in workers], ["revoked", "not_started"])
            self.assertEqual((self.live_actors(), self.writ_json("ps")["runs"]), (set(), []))
            self.assertEqual((self.worktree(name) / "draft").read_text(), "draft\n")
            result = self.writ("run", "--as", name, "--worktree", name, "git", "log", "--format=%s")
            self.assertEqual(result.stdout, f"{name}\nStart\n")

    def test_a_revoked_lead_takes_its_whole_swarm_along(self):
        plan = self.plan({"actor": "a", "command": "echo ready; sleep 60"}, committer("b"), jobs=1)
        swarm = self.spawn("writ", "swarm", plan, "--json", "--logs", self.scratch / "logs",
                           token=self.mint("lead", "--allow", "delegate:*"))
        self.await_log("a", "ready")
        self.writ("token", "revoke", "--actor", "lead")
        result = self.finish(swarm, 1)
        self.assertEqual([worker["outcome"] for worker in json.loads(result.stdout)["workers"]],
                         ["revoked", "not_started"])
        self.assertNotIn("still live", result.stderr)

    def test_a_terminal_gets_a_live_table_that_fits(self):
        screen, terminal = pty.openpty()
        stream = os.fdopen(screen, "rb", buffering=0)
        self.addCleanup(stream.close)
        mode = termios.tcgetattr(terminal)
        mode[1] &= ~termios.OPOST
        termios.tcsetattr(terminal, termios.TCSANOW, mode)
        self.execute("stty", "rows", "6", "cols", "60", stdin=terminal)
        noisy = r"printf '\033[31mred\033]0;title\007 %0200d\n' 0; sleep 60"
        plan = self.plan(*[{"actor": f"w{n}", "command": noisy} for n in range(4)], jobs=1)
        swarm = self.spawn("writ", "swarm", plan, stdout=terminal, env={"TERM": "xterm"})
        os.close(terminal)

        while "red" not in (line := self.read_line(stream)):
            pass
        self.assertRegex(line, r"^w0 +running +\w+ +red\\x1b\]0;title\\x07 0+\x1b\[K$")
        self.assertEqual(len(line), 59 + len("\x1b[K"))
        self.assertIn("queued", self.read_line(stream))
        self.assertIn("1 running, 3 queued", self.read_line(stream))
        swarm.send_signal(signal.SIGINT)
        while "0 of 4 succeeded" not in self.read_line(stream):
            pass
        self.finish(swarm, 130)
