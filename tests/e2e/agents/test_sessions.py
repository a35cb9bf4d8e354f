"""A session: a sandbox that stays up, in which each command is a run of its own."""
import json
import os
import signal
from pathlib import Path

from files_harness import FilesTest, OnBubblewrap, OnLandlock
from harness import UNCHECKED, write
from processes import children, pids_with
from test_files_unwatched import OUTER
from workspace_harness import PACKAGES

SERVER = "python3 -u -m http.server --bind 127.0.0.1 3000"
FETCH = "curl -sS --retry 200 --retry-connrefused --retry-delay 0 http://127.0.0.1:3000/README.md"
WAIT = "echo ready; read x"


class SessionTest(FilesTest):
    RIGHTS = ()

    def setUp(self):
        super().setUp()
        self.token = self.worker(*self.RIGHTS)
        self.nap = f"sleep 600.{os.getpid()}{id(self)}"

    def within(self, line, *flags, name="dev", token=None, **options):
        flags = ("--session", name, "--report", self.report, *flags)
        return self.sh(token or self.token, line, *flags, **options)

    def begin(self, line=WAIT, *flags):
        return self.start(self.token, line, "--session", "dev", *flags)

    def last(self):
        return json.loads(self.report.read_text())

    def leave_process(self, **options):
        """Gives the id of the run that has left it."""
        self.within(f"setsid {self.nap} >/dev/null 2>&1 &", **options)
        self.wait_until(self.naps, "the process is there")
        return self.last()["run"]

    def naps(self):
        return pids_with(self.nap)

    def live(self):
        return {run["id"]: run for run in self.api("GET", "/v1/runs", self.admin_token())["runs"]}

    def mark(self, **options):
        self.within("echo kept > ${TMPDIR:-/tmp}/mark", **options)

    def is_marked(self, **options):
        return self.within("cat ${TMPDIR:-/tmp}/mark", status=None, **options).stdout == "kept\n"

    def assert_restarts(self, cause, line="true", **options):
        result = self.within(line, **options)
        self.assertRegex(result.stderr, f"the session dev starts anew.*{cause}")
        self.assertFalse(self.is_marked(**options))
        return result


class Lasting(SessionTest):
    def test_scratch_and_processes_last_for_one_token_and_name(self):
        self.mark()
        self.leave_process()
        self.assertTrue(self.last()["left_processes"])
        self.assertTrue(self.is_marked())
        self.assertFalse(self.is_marked(name="other"))
        self.assertFalse(self.is_marked(token=self.worker()))
        self.sh(self.token, "test ! -e ${TMPDIR:-/tmp}/mark")

        self.within(f"{self.nap} >/dev/null 2>&1 & echo $! > ${{TMPDIR:-/tmp}}/pid")
        run = self.last()["run"]
        self.assertIn(run, self.live())
        self.within("kill $(cat ${TMPDIR:-/tmp}/pid)")
        self.wait_until(lambda: run not in self.live(), "its run has ended")
        self.assertEqual(len(self.naps()), 1)

    def test_streams_statuses_and_signals_pass_through(self):
        result = self.within("cat; echo problem >&2; exit 7", input="input", status=7)
        self.assertEqual((result.stdout, result.stderr), ("input", "problem\n"))
        missing = self.writ("run", "--session=dev", "no-such", token=self.token, status=127)
        self.assertIn("no-such: command not found", missing.stderr)
        front = self.begin("trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done")
        self.assertEqual(self.within("echo beside").stdout, "beside\n")
        front.terminate()
        self.finish(front, 9)

    def test_each_command_is_published_and_has_its_own_refusals(self):
        self.plant({".env": "canary", ".vscode/tasks.json": "{}"})
        result = self.within("cat .env; echo x > .vscode/tasks.json", status=2)
        self.assertNotIn("canary", result.stdout)
        self.assertEqual(self.denials(), ["write:.vscode/tasks.json"])
        self.within("echo one > src/api/api.c; git commit -qam One")
        self.assertEqual((self.denials(), self.git("show", "writ/w:src/api/api.c")), ([], "one"))
        self.within("echo two > src/api/api.c; git commit -qam Two")
        self.assertEqual(self.git("log", "--format=%s", "writ/w"), "Two\nOne\nStart")
        self.assertEqual(self.git("status", "--porcelain", "-uno", cwd=self.root), "")

    def test_a_secret_that_the_user_adds_between_commands_stays_hidden(self):
        self.within("true")
        self.plant({"deep/er/.env": "canary", "deep/er/notes": "notes"})
        result = self.within("cat deep/er/.env deep/er/notes", status=None)
        self.assertEqual(result.stdout, "notes")

    def test_a_link_that_the_user_adds_between_commands_protects_its_target(self):
        self.plant({"config/live": "canary", "config/editor/tasks.json": "{}"})
        self.within("cat config/live; echo [] > config/editor/tasks.json")
        self.plant({"config/live": "canary"})
        (self.root / ".env").symlink_to("config/live")
        (self.root / ".vscode").symlink_to("config/editor")
        self.within("true")
        write(self.root / "config/draft", "canary").rename(self.root / "config/live")
        result = self.within("cat config/live; echo x > config/editor/tasks.json", status=2)
        self.assertEqual((result.stdout, self.text("config/editor/tasks.json")), ("", "[]\n"))

    def test_what_appears_deep_in_the_tree_between_commands_is_met(self):
        folders = "old/a/b", "moved/a/b", "shut/a/b", "target"
        self.plant({f"{folder}/data": "canary" for folder in folders})
        self.plant({f"target/{name}": "canary" for name in ("one", "two", "three")})
        self.assertEqual(self.within("cat target/one shut/a/b/data").stdout, "canarycanary")
        (self.root / "old/a/b/.env").symlink_to("../../../target/one")
        (self.root / "moved").rename(self.root / "old/moved")
        self.plant({"new/a/b/data": "1"})
        self.within("true")
        for folder, name in ("old/moved/a/b", "two"), ("new/a/b", "three"):
            (self.root / folder / ".vscode").symlink_to(self.root / "target" / name)
        line = "cat target/one new/a/b/data; for x in two three data; do echo >> target/$x; done"
        self.assertEqual(self.within(line, status=None).stdout, "1")
        self.assertEqual([self.text(f"target/{name}") for name in ("two", "three", "data")],
                         ["canary", "canary", "canary\n"])

        closed = self.root / "shut/a/b"
        closed.chmod(0o100)
        self.addCleanup(closed.chmod, 0o700)
        self.assertEqual(self.within("cat shut/a/b/data", status=None).stdout, "")

    def test_a_granted_path_is_the_one_that_the_host_has_now(self):
        notes, out = write(self.scratch / "notes", "old"), self.scratch / "out"
        self.token = self.worker("--allow", f"write:{notes}", "--allow", f"write:{out}")
        self.mark()
        write(self.scratch / "draft", "new").rename(notes)
        self.assert_restarts(notes, f"echo er >> {notes}")
        self.assertEqual(notes.read_text(), "newer\n")
        out.mkdir()
        self.within(f"touch {out}/file")
        self.assertTrue((out / "file").exists())

    def test_no_command_of_another_token_reaches_its_socket(self):
        self.within("true")
        (place,) = (self.writ_home / "sessions").iterdir()
        (socket,) = (path for path in place.iterdir() if path.is_socket())
        script = (f"import os, socket as s; os.chdir('{place}'); "
                  f"s.socket(s.AF_UNIX).connect('{socket.name}')")
        self.execute("python3", "-c", script)
        other = self.worker("--allow", f"write:{self.writ_home.parent}")
        self.assertIn("Error", self.within(f'python3 -c "{script}"', token=other, status=1).stderr)

    def test_revoking_returns_with_everything_dead(self):
        self.leave_process()
        front = self.begin()
        self.writ("token", "revoke", "--actor", "worker")
        self.assertEqual((self.naps(), self.live()), ([], {}))
        self.assertIn("revoked", self.finish(front, 124).stderr)
        self.within("true", status=126)


class LastingOnBubblewrap(OnBubblewrap, Lasting):
    pass


class LastingOnLandlock(OnLandlock, Lasting):
    def test_a_new_secret_restarts_it_since_only_landlock_holds_against_a_race(self):
        self.mark()
        self.plant({"src/.env": "canary"})
        self.assert_restarts("src/.env")

    def test_another_path_still_starts_with_writ(self):
        found = [self.within("command -v writ", env={"PATH": self.env["PATH"] + more}).stdout
                 for more in ("", ":/nowhere")]
        self.assertEqual([path.endswith("/run/bin/writ\n") for path in found], [True, True])


class Commands(SessionTest):
    def test_a_server_in_one_command_answers_the_next(self):
        self.within(f"{SERVER} > /tmp/log 2>&1 &")
        self.assertEqual(self.within(FETCH).stdout, "readme\n")
        self.within("curl -s http://127.0.0.1:3000/", name="other", status=7)

    def test_each_is_admitted_counted_and_audited(self):
        token = self.worker("--deny", "exec:rm *", "--max-runs", "2")
        self.within("true", token=token)
        first = self.last()
        self.within("rm README.md", token=token, status=126)
        self.within("true", token=token)
        self.assertEqual((first["session"], first["session_run"]),
                         ("dev", self.last()["session_run"]))
        self.assertNotEqual(first["run"], self.last()["run"])
        self.assertIn("runs", self.within("true", token=token, status=126).stderr)
        self.assertIn(first["run"], self.writ("audit", "--kind", "run.finish", "--json").stdout)
        self.assertIn("session dev", self.writ("ps").stdout)

    def test_one_that_is_refused_makes_no_worktree(self):
        token = self.mint("roamer", "--deny", "exec:rm *")
        self.within("true", "--worktree", "w", token=token)
        self.git("worktree", "remove", "--force", "--force", str(self.root))
        for name in "w", "other":
            self.within("rm x", "--worktree", name, token=token, status=126)
            self.assertFalse(self.root.with_name(name).exists())
        self.within("true", "--worktree", "w", token=token)
        self.assertTrue(self.root.exists())

    def test_each_has_its_callers_variables_as_far_as_the_token_allows(self):
        token = self.worker("--allow", "env:SHOWN")
        line = 'echo "$SHOWN,$HIDDEN,$WRIT_SESSION,$WRIT_RUN"'
        for shown in ("one", "two", None):
            env = {"HIDDEN": "canary", **({"SHOWN": shown} if shown else {})}
            said = self.within(line, token=token, env=env).stdout
            self.assertEqual(said, f"{shown or ''},,dev,{self.last()['run']}\n")

    def test_the_directory_lasts_when_asked(self):
        self.within("cd src/api", "--keep-cd")
        self.assertEqual(self.within("pwd").stdout, f"{self.root}\n")
        self.assertEqual(self.within("pwd; cd /", "--follow-cd").stdout, f"{self.root}/src/api\n")
        self.within("mkdir gone && cd gone && exit 3", "--keep-cd", status=3)
        self.assertEqual(self.within("pwd", "--keep-cd").stdout, f"{self.root}/src/api/gone\n")
        (self.root / "src/api/gone").rmdir()
        self.assertIn("the next command starts in",
                      self.within("touch lost", "--keep-cd", status=None).stderr)
        self.assertEqual(self.within("pwd", "--keep-cd").stdout, f"{self.root}\n")
        self.assertEqual(list(self.root.rglob("lost")), [])

    def test_a_timeout_or_a_kill_ends_one_command_and_no_other(self):
        self.mark()
        first = self.leave_process()
        self.within(f"setsid {self.nap} & {self.nap}", "--timeout", "200ms", status=124)
        self.assertEqual((self.last()["outcome"], len(self.naps())), ("timed_out", 1))
        self.writ("kill", first)
        self.assertEqual(self.naps(), [])
        front = self.begin(f"{self.nap} & {WAIT}")
        front.kill()
        self.wait_until(lambda: len(self.live()) == 1, "the command has ended")
        self.assertEqual(self.naps(), [])
        self.assertTrue(self.is_marked())

    def test_a_command_cannot_outlast_its_timeout_by_stopping_its_monitor(self):
        for attack in ("STOP", "KILL"):
            with self.subTest(attack):
                self.within(f"kill -{attack} $PPID; exec {self.nap} >/dev/null 2>&1",
                            "--timeout", "200ms", status=124)
                self.assertEqual(self.naps(), [])
                self.assertIn("starts anew", self.within("true").stderr)

    def test_the_hosts_commits_arrive_between_commands(self):
        run = self.leave_process()
        self.commit({"src/web/web.js": "host"}, "By the user", cwd=self.root)
        result = self.within("git log -1 --format=%s; git status --porcelain")
        self.assertEqual(result.stdout, "By the user\n")
        self.within("echo w > README.md; git commit -qam 'By the worker'")
        self.commit({"later": "main"}, "On main")
        self.writ("kill", run)
        self.assertIn("ended the session dev", self.writ("worktree", "update", "w").stderr)
        self.mark()
        self.assertEqual(self.within("cat later; git status --porcelain").stdout, "main")
        self.writ("worktree", "merge", "w")
        self.assertEqual((self.repo / "README.md").read_text(), "w\n")
        self.assertTrue(self.is_marked())

    def test_git_is_made_ready_for_each_command_unless_another_has_a_process(self):
        lock = '"$(git rev-parse --git-dir)/index.lock"'
        run = self.leave_process()
        self.within(f"touch {lock}")
        self.within(f"test -e {lock}")
        self.writ("kill", run)
        self.git("remote", "add", "upstream", "https://example.com/shop.git")
        result = self.within("git commit -q --allow-empty -m Free && git remote")
        self.assertEqual(result.stdout, "upstream\n")
        self.within(f"touch {lock}")
        self.sh(self.token, f"test ! -e {lock}")

    def test_what_the_private_layer_has_stays_out_of_git(self):
        self.mark()
        self.within("mkdir .vscode && echo {} > .vscode/tasks.json && git init -q vendored")
        self.plant({".env": "canary"})
        result = self.within("cat .vscode/tasks.json; git status --porcelain")
        self.assertEqual((result.stdout, self.is_marked()), ("{}\n", True))

    def test_the_private_layer_comes_back_after_an_undo_or_a_git_clean(self):
        self.within("mkdir .claude; echo work > .claude/skill")
        self.within("rm -r .claude")
        self.writ("undo", cwd=self.root)
        self.assertEqual(self.within("cat .claude/skill").stdout, "work\n")
        self.git("clean", "-fdx", cwd=self.root)
        result = self.within("cat .claude/skill; touch .claude/more")
        self.assertEqual((result.stdout, result.stderr), ("work\n", ""))
        self.assertEqual(os.listdir(self.root / ".claude"), [])

    def test_a_later_install_arrives_once_no_process_is_in_the_way(self):
        self.commit({".gitignore": "node_modules\n", "web/package.json": "{}"})
        run = self.leave_process()
        for name, text in PACKAGES.items():
            write(self.repo / "web/node_modules" / name, text)
        line = "cat web/node_modules/p1/lib/index.js"
        self.within(line, status=1)
        self.assertEqual(len(self.naps()), 1)
        self.within(f"kill $(pgrep -xf '{self.nap}')")
        self.wait_until(lambda: run not in self.live(), "its run has ended")
        self.assertEqual(self.assert_restarts("web/node_modules", line).stdout, "package 1\n")
        self.assertEqual(self.within(line).stderr, "")
        write(self.root / "web/node_modules/own", "own")
        self.assertEqual(self.assert_restarts("host", "ls web/node_modules").stdout, "own\n")

    def test_the_callers_proxy_and_umask_hold_for_each_command(self):
        self.mark()
        self.assert_restarts("proxies", env={"https_proxy": "http://127.0.0.1:1"})
        self.mark()
        self.assert_restarts("umask", "touch private", umask=0o077)
        self.assertEqual((self.root / "private").stat().st_mode & 0o777, 0o600)

    def test_a_detached_command_reports_the_sessions_ports(self):
        self.within("true", "--detach", token=self.worker("--allow", "listen:3000"))
        self.assertEqual([entry["port"] for entry in self.last()["ports"]], [3000])

    def test_an_idle_one_publishes_nothing_for_another_token(self):
        self.writ("kill", self.leave_process())
        line = f"{UNCHECKED}echo bad > README.md; git commit -qam Bad; {WAIT}"
        narrow = self.start(self.worker("--deny", "commit:README.md"), line)
        # Its own publisher looks as often as the session's would.
        self.assertIn("was not published", self.read_line(narrow.stderr))
        self.finish(narrow, 123, input="\n")
        self.assertEqual(self.git("log", "--format=%s", "writ/w"), "Start")
        self.within("true")
        self.assertEqual(self.git("log", "--format=%s", "writ/w"), "Bad\nStart")

    def test_an_idle_one_in_the_main_checkout_does_not_stop_a_merge(self):
        self.within("echo w > README.md; git commit -qam Work")
        lead = self.mint("lead")
        self.mark(token=lead)
        for token in lead, self.mint("blind", "--deny", "read:.git"):
            front = self.start(token, WAIT, "--session=dev")
            self.assertIn("a run is live", self.writ("worktree", "merge", "w", status=1).stderr)
            self.finish(front, input="\n")
        self.writ("worktree", "merge", "w")
        result = self.within("git log -1 --format=%s; git status -s; cat /tmp/mark", token=lead)
        self.assertEqual(result.stdout, "Work\nkept\n")

    def test_a_socket_that_one_command_serves_in_the_worktree_reaches_the_next(self):
        opens = "import socket as s; one = s.socket(s.AF_UNIX); one"
        front = self.begin(f'python3 -uc "{opens}.bind(\'db\'); one.listen(); '
                           'print(\'ready\'); input()"')
        self.within(f'python3 -c "{opens}.connect(\'db\')"')
        self.finish(front, input="\n")

    def test_a_run_can_join_a_command(self):
        self.within(f"{SERVER} > /tmp/log 2>&1 &")
        self.assertEqual(self.sh(self.token, FETCH, "--join", self.last()["run"]).stdout,
                         "readme\n")

    def test_streams_that_are_files_can_be_opened_again(self):
        log = self.scratch / "log"
        with open(log, "a") as output:
            self.within("true")
            self.within("echo one >> /dev/stdout; echo two >> /dev/stderr", stdout=output,
                        stderr=output)
        self.assertEqual(log.read_text(), "one\ntwo\n")

    def test_a_directory_of_any_name_can_be_kept(self):
        for name in ("two\\nlines", "\\377"):
            self.within(f'mkdir "$(printf "{name}")"; cd "$(printf "{name}")"', "--keep-cd")
            self.within("touch here; cd ..", "--keep-cd")
        self.assertEqual(len(list(self.root.glob("*/here"))), 2)

    def test_a_command_that_stops_the_launcher_does_not_hold_up_the_next(self):
        self.within("read x x x launcher x < /proc/$PPID/stat; kill -STOP $launcher")
        self.assertEqual(self.within("echo next").stdout, "next\n")

    def test_what_is_left_running_still_publishes(self):
        line = "read x < /tmp/go; echo late > README.md; git commit -qam Late"
        self.within(f"mkfifo /tmp/go; ({line}; {self.nap}) >/dev/null 2>&1 &")
        self.within("echo > /tmp/go")
        self.wait_until(lambda: "Late" in self.git("log", "writ/w"), "it is published")

    def test_the_last_commit_of_a_process_that_was_left_is_published(self):
        os.mkfifo(write(self.scratch / "pipes/README", "").with_name("go"))
        token = self.worker("--allow", f"write:{self.scratch}/pipes")
        line = f"read x < {self.scratch}/pipes/go; git commit -q --allow-empty -m Last"
        self.within(f"({line}) >/dev/null 2>&1 &", token=token)
        (self.scratch / "pipes/go").write_text("\n")
        self.wait_until(lambda: "Last" in self.git("log", "writ/w"), "it is published")

    def test_undo_takes_back_one_command(self):
        self.plant({"notes": "mine", "draft": "mine too"})
        self.within("rm notes")
        first = self.last()["run"]
        self.assertIn("writ undo", self.within("rm draft").stderr)
        self.writ("undo", first, cwd=self.root)
        self.assertEqual((self.text("notes"), (self.root / "draft").exists()), ("mine", False))
        self.writ("undo", cwd=self.root)
        self.assertEqual(self.text("draft"), "mine too")

    def test_many_that_come_at_once_share_one_sandbox(self):
        self.plant({})
        fronts = [self.spawn("writ", "run", "--session=dev", "-c", f"touch /tmp/file{n}",
                             token=self.token) for n in range(8)]
        self.assertEqual([self.finish(front).stderr for front in fronts], [""] * 8)
        self.assertEqual(self.within("ls /tmp/file* | wc -l").stdout, "8\n")

    def test_flags_that_can_have_no_effect_say_so(self):
        self.within("true")
        self.assertIn("another --no-ask", self.within("true", "--no-ask", status=125).stderr)
        for flags in (["--keep-cd"], ["--tty"], ["--session=a", "--as=b"], ["--session=a/../b"]):
            with self.subTest(flags):
                result = self.sh(self.token, "true", *flags, status=125)
                self.assertIn(flags[0].split("=")[0].lstrip("-"), result.stderr)

    def test_one_inside_a_run_is_its_own_and_ends_with_it(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        line = f"""export WRIT_TOKEN=$(writ token mint api --worktree api)
            writ run --session dev -c 'echo kept > /tmp/mark; {self.nap} >/dev/null 2>&1 &'
            writ run --session dev cat /tmp/mark; test ! -e /tmp/mark"""
        self.assertEqual(self.sh(lead, line, "--worktree", "lead").stdout, "kept\n")
        self.wait_until(lambda: not self.live(), "the session has ended")
        self.assertEqual(self.naps(), [])


class Approvals(SessionTest):
    RIGHTS = ("--ask", "write:README.md", "--ask", "read:src/web/web.js")

    def waiting(self):
        return [ask["id"] for ask in self.writ_json("approvals", "list")["approvals"]]

    def asking(self, line):
        front = self.spawn("writ", "run", "--session=dev", "-c", line, token=self.token)
        self.assertIn("approval", self.read_line(front.stderr))
        return front, self.waiting()[0]

    def test_once_is_for_one_command(self):
        for line in ("cat src/web/web.js", "echo more >> README.md && git commit -qam More"):
            for verdict, status in (("approve", 0), ("deny", None)):
                front, ask = self.asking(line)
                self.writ("approvals", verdict, ask)
                self.assertEqual(self.finish(front, status).returncode == 0, status == 0)
        blob = "$(echo unasked | git hash-object -w --stdin)"
        self.within(f"git update-index --cacheinfo 100644,{blob},README.md; git commit -qm Unasked",
                    status=123)
        self.within(UNCHECKED + "git commit -qm Unasked", status=123)
        self.assertEqual(self.git("show", "writ/w:README.md"), "readme\nmore")

    def test_an_ask_is_withdrawn_with_its_command(self):
        for _ in range(2):
            front, _ = self.asking("echo more >> README.md")
            front.terminate()
            self.finish(front, 143)
            self.wait_until(lambda: not self.waiting(), "it is withdrawn")


class Ending(SessionTest):
    def test_kill_ends_it_and_the_next_command_says_so(self):
        self.mark()
        self.leave_process()
        front = self.begin()
        self.writ("kill", self.last()["session_run"])
        self.assertEqual(self.naps(), [])
        self.assertIn("its session has ended", self.finish(front, 124).stderr)
        self.assert_restarts("writ kill")

    def test_it_ends_when_idle_but_not_under_a_process(self):
        run = self.leave_process(env={"WRIT_SESSION_IDLE": "1ms"})
        self.mark()
        self.assertTrue(self.is_marked())
        self.writ("kill", run)
        self.wait_until(lambda: not self.live(), "it has ended")
        self.assert_restarts("idle")

    def test_it_ends_with_the_caller_when_asked(self):
        line = f"writ run --session dev --end-with-caller -c '{self.nap} >/dev/null 2>&1 &'; true"
        script = "import os, sys; os.system(sys.argv[1]); print('ready', flush=True); input()"
        caller = self.spawn("python3", "-c", script, line, token=self.token)
        self.assertEqual(self.read_line(caller.stdout), "ready")
        self.wait_until(self.naps, "the process is there")
        self.finish(caller, input="\n")
        self.wait_until(lambda: not self.live(), "it has ended")
        self.assertEqual(self.naps(), [])

    def test_nothing_outlives_its_supervisor(self):
        self.leave_process()
        (pid,) = self.naps()
        while Path(f"/proc/{pid}/comm").read_text() != "writ\n":
            pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        self.assertTrue(children(pid))
        os.kill(pid, signal.SIGKILL)
        self.wait_until(lambda: not self.naps(), "the process is dead")
        self.assertEqual(self.within("echo again").stdout, "again\n")

    def test_a_command_dies_with_its_supervisor_and_loses_no_work(self):
        self.plant({"notes": "mine"})
        self.mark()
        line = f"rm notes; git commit -q --allow-empty -m Kept; setsid {self.nap} & {WAIT}"
        front = self.begin(line)
        self.wait_until(self.naps, "the process is there")
        (supervisor,) = children(front.pid)
        os.kill(supervisor, signal.SIGKILL)
        self.wait_until(lambda: not self.naps(), "the process is dead")
        self.assertTrue(self.is_marked())
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/w"), "Kept")
        self.writ("undo", cwd=self.root)
        self.assertEqual(self.text("notes"), "mine")

    def test_a_new_path_outside_restarts_it_and_one_inside_does_not(self):
        data = write(self.scratch / "data/rows", "rows")
        self.token = self.worker("--only", "write:src/api/**")
        identity = self.api("GET", "/v1/whoami", self.token)["id"]
        self.mark()
        self.within(f"cat {data} || touch README.md", status=1)
        self.writ("token", "grant", identity, "write:README.md")
        self.within("echo x > README.md")
        self.assertTrue(self.is_marked())
        self.writ("token", "grant", identity, f"read:{data.parent}")
        self.assertEqual(self.assert_restarts(data.parent, f"cat {data}").stdout, "rows")

    def test_a_right_that_is_taken_away_does_not_last(self):
        data = write(self.scratch / "data/rows", "rows")
        self.token = self.worker("--allow", f"read:{data.parent}")
        self.within(f"cat {data} && echo x > README.md")
        self.add_rules({"effect": "deny", "actor": "*", "action": "read", "resource": str(data)},
                       {"effect": "deny", "actor": "*", "action": "write", "resource": "README.md"})
        self.assertEqual(self.within("sh -s", input=f"cat {data}; echo y > README.md",
                                     status=2).stdout, "")

    def test_a_variable_that_is_taken_away_ends_the_commands_that_have_it(self):
        self.token = self.worker("--allow", "env:KEY")
        self.mark()
        self.leave_process(env={"KEY": "canary"})
        front = self.start(self.token, WAIT, "--session=dev", env={"KEY": "canary"})
        self.add_rules({"effect": "deny", "actor": "*", "action": "env", "resource": "KEY"})
        self.assertIn("the variable KEY", self.read_line(front.stderr))
        self.finish(front, 124)
        self.wait_until(lambda: not self.naps(), "the process is dead")
        self.assertEqual(self.within("echo $KEY", env={"KEY": "canary"}).stdout, "\n")
        self.assertTrue(self.is_marked())

    def test_a_worktree_that_git_has_removed_is_made_anew(self):
        self.mark()
        self.git("worktree", "remove", self.root)
        self.assert_restarts("", "echo new > README.md; git commit -qam New")
        self.assertEqual(self.git("show", "writ/w:README.md"), "new")

    def test_it_outlasts_a_restart_of_the_server(self):
        self.mark()
        self.leave_process()
        self.stop_server()
        self.writ("ps")
        self.assertTrue(self.is_marked())
        self.writ("token", "revoke", "--actor", "worker")
        self.wait_until(lambda: not self.naps(), "the process is dead")

    def test_an_idle_one_does_not_keep_its_worktree(self):
        self.within("true")
        self.writ("worktree", "rm", "w")
        self.assertFalse(self.root.exists())
        self.assertEqual(self.within("cat README.md").stdout, "readme\n")
        self.leave_process()
        self.assertIn("run", self.writ("worktree", "rm", "w", status=1).stderr)

    def test_gc_removes_only_what_has_ended(self):
        self.mark()
        self.within("true", name="other")
        self.writ("kill", self.last()["session_run"])
        places = list((self.writ_home / "sessions").iterdir())
        for place in places:
            os.utime(place, (0, 0))
        self.wait_until(lambda: self.writ("gc") and sum(map(Path.exists, places)) == 1, "one goes")
        self.assertTrue(self.is_marked())


class Unguarded(SessionTest):
    def spawn(self, *command, **options):
        if command[:2] == ("writ", "run"):
            command = ("python3", write(self.scratch / "outer.py", OUTER), *command)
        return super().spawn(*command, **options)

    def test_a_new_secret_restarts_it_and_undo_still_works(self):
        self.plant({"notes": "mine"})
        self.mark()
        self.assertNotIn("anew", self.within("rm notes").stderr)
        self.assertEqual(self.last()["file_guard"], "mounts")
        self.writ("undo", cwd=self.root)
        self.assertEqual((self.text("notes"), self.is_marked()), ("mine", True))
        self.plant({".env": "canary"})
        self.assertEqual(self.assert_restarts("covered", "sh -c 'cat .e*; true'").stdout, "")

    def test_what_a_process_does_after_its_command_is_kept_and_reported(self):
        self.plant({"notes": "mine"})
        os.mkfifo(self.root / "go")
        self.within("(read x < go; rm notes; echo x > .mcp.json) >/dev/null 2>&1 &")
        run = self.last()["run"]
        (self.root / "go").write_text("\n")
        self.wait_until(lambda: run not in self.live(), "its run has ended")
        self.assertIn(".mcp.json", self.writ("audit", "--kind", "run.finish", "--json").stdout)
        self.writ("undo", cwd=self.root)
        self.assertEqual(self.text("notes"), "mine")


class Unsandboxed(SessionTest):
    BACKEND = "none"

    def test_processes_last_until_the_token_is_revoked(self):
        self.env["WRIT_ALLOW_UNSANDBOXED"] = "1"
        self.leave_process()
        self.assertIn("no sandbox", self.within("true").stderr)
        self.assertEqual(len(self.naps()), 1)
        self.writ("token", "revoke", "--actor", "worker")
        self.assertEqual(self.naps(), [])
