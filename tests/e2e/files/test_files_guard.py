"""The file guard: refusals, asks, live grants, traces, and a guard that dies or stalls."""
import os
import signal
from pathlib import Path

from files_harness import FilesTest, OnBubblewrap, OnLandlock
from harness import unread, write
from processes import Tree
from test_approvals_cli import QueueTest


class Guard(FilesTest):
    awaited = QueueTest.awaited

    def test_a_refusal_is_named_once_with_its_remedy_and_audited(self):
        out = self.scratch / "out"
        out.mkdir()
        token = self.worker("--only", "write:src/api/**", "--allow", f"read:{out}")
        line = f"touch src/api/new; touch README.md; touch README.md; touch {out}/x /usr/x"
        result = self.sh(token, line, "--report", self.report, status=1)
        self.assertEqual(self.denials(), ["write:README.md", f"write:{out}/x"])
        self.assertEqual(result.stderr.count('refused: write "README.md"'), 1)
        self.assertRegex(result.stderr, r"writ token grant \w+ write:README.md")
        self.assertIn(f"{out}/x", self.writ("audit", "--json").stdout)
        self.assertTrue((self.root / "src/api/new").exists())

    def test_a_flood_of_refusals_is_bounded_and_names_stay_text(self):
        token = self.worker("--deny", "write:**/*.lock")
        line = "touch \"$(printf 'a\\033[2J.lock')\" $(seq -f %g.lock 500) 2>/dev/null"
        result = self.sh(token, line, "--report", self.report, status=1)
        self.assertEqual((result.stderr.count("refused: "), len(self.denials())), (10, 100))
        self.assertNotIn("\x1b", result.stderr)
        self.assertEqual(list(self.root.glob("*.lock")), [])

    def test_an_ask_holds_the_call_and_nothing_else(self):
        token = self.worker("--ask", "write:README.md")
        line = "(echo 1 >> README.md; echo 2 >> README.md) & read x; touch other; wait"
        front = self.spawn("writ", "run", "-c", f"{line}; git commit -qam Asked", token=token)
        ask = self.awaited(front)
        print(file=front.stdin, flush=True)
        self.wait_until((self.root / "other").exists, "another file is made")
        self.assertEqual(self.text("README.md"), "readme\n")
        self.writ("approvals", "approve", ask)
        self.finish(front)
        self.assertEqual(self.git("show", "writ/w:README.md"), "readme\n1\n2")

    def test_an_ask_that_is_denied_or_cannot_wait(self):
        token = self.worker("--ask", "write:src/api/**")
        front = self.spawn("writ", "run", "--report", self.report, "mv", "src", "old", token=token)
        self.writ("approvals", "deny", self.awaited(front), "--reason", "leave it")
        self.assertIn("leave it", self.finish(front, 1).stderr)
        self.assertEqual(self.denials(), ["write:src/api"])
        result = self.sh(token, "rm src/api/api.c", "--no-ask", status=1)
        self.assertIn("needs approval", result.stderr)
        self.assertEqual(self.text("src/api/api.c"), "api\n")

    def test_a_signal_reaches_a_call_that_waits(self):
        token = self.worker("--ask", "write:README.md")
        for target in ("README.md", "pipe"):
            opens = f"print('ready', flush=True); open('{target}', 'w')"
            front = self.start(token, f'mkfifo -m 600 pipe 2>/dev/null; exec python3 -c "{opens}"')
            (python,) = Tree(self, front).pids
            sleeps_in = Path(f"/proc/{python}/wchan")
            self.wait_until(lambda: "seccomp" in sleeps_in.read_text(), "it waits")
            front.send_signal(signal.SIGINT)
            self.assertIn("KeyboardInterrupt", self.finish(front, 130).stderr)

    def test_an_ask_on_a_read(self):
        token = self.worker("--ask", "read:src/web/web.js")
        for verdict, status, shown in (("deny", 1, ""), ("approve", 0, "web\n")):
            front = self.spawn("writ", "run", "cat", "src/web/web.js", token=token)
            self.writ("approvals", verdict, self.awaited(front))
            self.assertEqual(self.finish(front, status).stdout, shown)

    def test_a_grant_applies_at_once(self):
        token = self.worker("--only", "write:src/api/**")
        line = "touch src/web/new || echo ready; until touch src/web/new; do sleep 0.02; done"
        front = self.start(token, line)
        (run,) = self.writ_json("ps")["runs"]
        self.writ("token", "grant", run["token"], "write:src/web/**")
        self.finish(front)
        self.assertTrue((self.root / "src/web/new").exists())

    def test_a_trace_lists_what_was_lacked(self):
        data = write(self.scratch / "data/set", "data")
        tool = write(self.scratch / "bin/tool", "#!/bin/sh\necho tool", 0o755)
        self.plant({".env": "canary"})
        line = f"cat .env {data} {data}.missing; {tool}; true"
        result = self.sh(self.worker(), line, "--trace", "--report", self.report)
        self.assertEqual(self.denials(), ["read:.env", f"read:{data}", f"read:{tool}"])
        self.assertIn(f"--allow read:{data}\n", result.stderr)
        self.assertEqual(result.stdout, "")

        token = self.worker("--allow", f"read:{data}", "--allow", f"read:{tool}")
        result = self.sh(token, f"cat {data}; {tool}", "--trace")
        self.assertEqual((result.stdout, result.stderr),
                         ("datatool\n", "writ: the command lacked no right\n"))
        missing = self.writ("run", "--trace", "--", tool, token=self.worker(), status=None)
        self.assertIn(f"--allow read:{tool}", missing.stderr)

    def test_a_trace_is_refused_inside_a_run(self):
        lead = self.mint("lead", "--allow", "delegate:*", "--allow", f"sandbox:{self.BACKEND}")
        line = "writ run --as child --worktree c %s true"
        self.sh(lead, line % "--trace", "--worktree", "w", status=126)
        self.sh(lead, line % "", "--worktree", "w")

    def test_a_guard_that_dies_ends_the_run(self):
        front = self.start(self.worker(), "echo ready; read x; echo late > README.md")
        os.kill(self.guard_of(front), signal.SIGKILL)
        self.wait_until(lambda: front.poll() is not None, "the run ends while the command waits")
        self.assertIn(self.finish(front, None).returncode, (124, 137))
        self.assertEqual(self.text("README.md"), "readme\n")

    def test_a_guard_that_stalls_changes_nothing_and_delays_no_revocation(self):
        front = self.start(self.worker(), "echo ready; read x; echo trying; echo late > README.md")
        guard, tree = os.pidfd_open(self.guard_of(front)), Tree(self, front)
        self.addCleanup(os.close, guard)
        signal.pidfd_send_signal(guard, signal.SIGSTOP)
        print(file=front.stdin, flush=True)
        self.assertEqual(self.read_line(front.stdout), "trying")
        self.add_rules({"effect": "deny", "actor": "*", "action": "write", "resource": "later"})
        self.assertEqual(
            len(self.writ_json("token", "revoke", "--actor", "worker")["runs_ended"]), 1
        )
        self.assertEqual(tree.alive(), 0)
        self.finish(front, 124)
        self.assertEqual(self.text("README.md"), "readme\n")

    def test_secrets_that_come_in_a_burst_are_covered_in_one_step(self):
        self.commit({"keys/plain": "plain\n"})
        front = self.start(self.worker(), "echo ready; read x; touch a; cat keys/* 2>&-; read x")
        guard = self.guard_of(front)

        def fact(index):
            return Path(f"/proc/{guard}/stat").read_text().split()[index]

        self.wait_until(lambda: fact(2) == "S", "it has looked around")
        os.kill(guard, signal.SIGSTOP)
        for number in range(300):
            write(self.root / f"keys/{number}.pem", "canary")
        os.kill(guard, signal.SIGCONT)
        print(file=front.stdin, flush=True)
        self.assertEqual(self.read_line(front.stdout), "plain")
        self.assertLess(int(fact(10)), 3000, "page faults of its children, dozens for each")
        self.finish(front, input="\n")

    def test_what_the_user_saves_during_a_run_is_kept_before_the_run_overwrites_it(self):
        self.commit({".gitignore": "ignored\n"})
        names = ("notes", "ignored", "README.md")
        each = f"for f in {' '.join(names)}; do %s; done"
        line = unread(f"{each % 'echo one > $f'}; echo ready; read x; {each % 'echo two > $f'}")
        for save in ("echo mine >> %s", "sed -i s/one/mine/ %s"):
            with self.subTest(save):
                front = self.start(self.worker(), line)
                self.execute("sh", "-c", each % (save % "$f"), cwd=self.root)
                self.finish(front, input="\n")
                self.writ("undo", cwd=self.root)
                for name in names:
                    self.assertIn("mine", self.text(name))

    def test_a_directory_is_judged_with_all_that_is_below_it(self):
        self.commit({".gitignore": "node_modules\n"})
        self.plant({"mine/draft": "draft"})
        token = self.worker("--deny", "write:deploy/prod.yml")
        self.sh(token, "mkdir -p a node_modules/p/.claude && touch a/prod.yml")
        rename = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"
        self.assertEqual(self.succeeding(token, [
            f"{rename} a deploy", f"{rename} node_modules/p p", "ln -s node_modules/p link",
            f"{rename} mine node_modules/mine", f"{rename} mine/draft node_modules/draft",
            f"{rename} a b", "ln -s b fine",
        ]), [f"{rename} a b", "ln -s b fine"])

    def test_a_fifo_and_a_socket_in_the_worktree(self):
        serve = (
            "import socket; s = socket.socket(socket.AF_UNIX); s.bind('src/s.sock'); s.listen(); "
            "socket.socket(socket.AF_UNIX).connect('src/s.sock'); print(s.getsockname())"
        )
        line = f'mkfifo pipe; echo through > pipe & cat pipe; python3 -c "{serve}"'
        self.assertEqual(self.sh(self.worker(), line).stdout, "through\nsrc/s.sock\n")


class GuardOnBubblewrap(OnBubblewrap, Guard):
    pass


class GuardOnLandlock(OnLandlock, Guard):
    pass
