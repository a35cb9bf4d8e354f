"""A plan's needs, checks, retries, agents and merges, and `writ swarm --resume`."""
import json
import re
import shutil

from harness import WritTest, write
from upstream import KEY


def commit(path, text="new"):
    return f"echo {text} > {path} && git add {path} && git commit -qm {path}"


def worker(actor, command=None, **fields):
    return {"actor": actor, "command": command or commit(actor), **fields}


class PlanTest(WritTest):
    def plan(self, *workers, **fields):
        return write(self.scratch / "plan.json", json.dumps({"workers": workers, **fields}))

    def swarm(self, *arguments, **options):
        """Each worker's part of the summary."""
        summary = self.writ_json("swarm", *arguments, "--logs", self.scratch / "logs", **options)
        return {entry["actor"]: entry for entry in summary["workers"]}

    def assert_results(self, workers, **expected):
        self.assertEqual({actor: entry["result"] for actor, entry in workers.items()}, expected,
                         [entry["reason"] for entry in workers.values()])

    def log(self, name):
        path = self.scratch / "logs" / name
        return path.read_text() if path.exists() else ""

    def problems(self, plan, status, **options):
        listed = json.loads(self.writ("swarm", plan, "--json", status=status, **options).stdout)
        self.assertFalse(self.worktree("any").parent.exists())
        return "\n".join(f"{each['worker']}: {each['message']}" for each in listed["problems"])


class Success(PlanTest):
    def test_work_that_is_left_behind_is_no_success(self):
        write(self.repo / ".git/info/exclude", "*.o\n")
        workers = self.swarm(self.plan(
            worker("edits", "echo more >> README.md"),
            worker("adds", commit("a") + " && touch forgotten"),
            worker("strays", "git switch -qc mine && " + commit("b")),
            worker("stashes", "echo more >> README.md && git stash -q"),
            worker("builds", commit("c") + " && touch c.o"),
            worker("looks", "git log", preset="read-only", worktree="edits", needs="builds"),
            worker("reads", "git log")), status=1)
        self.assert_results(workers, edits="uncommitted", adds="uncommitted", strays="unpublished",
                            stashes="unpublished", builds="done", looks="done", reads="done")
        for actor, name in ("edits", "README.md"), ("adds", "forgotten"), ("strays", "mine"):
            self.assertIn(name, workers[actor]["reason"])
            self.assertIn(name, self.log(f"{actor}.log"))

    def test_work_on_a_branch_of_its_own_is_published_and_handed_on(self):
        plan = self.plan(worker("strays", "git switch -qc fix/x && " + commit("x"), merge=True,
                                allow="branch:fix/*"), worker("after", "cat x", needs="strays"))
        result = self.writ("swarm", plan, status=1)
        self.assertRegex(result.stdout, "(?s)strays +done .*fix/x +1 commit published.*2 of 2 succ")
        self.assertIn("work on the branch fix/x", result.stderr)
        self.writ("swarm", "--resume", status=1)
        self.git("merge", "fix/x")
        self.writ("swarm", "--resume")

    def test_such_a_branch_holds_up_its_worktree_until_that_or_the_base_has_it(self):
        stray = f"git switch -qc fix/x && {commit('x')} && git switch -q writ/w"
        plan = self.plan(worker("strays", stray, allow="branch:fix/*"),
                         worker("last", needs="strays"), defaults={"worktree": "w"}, merge=True)
        self.assertIn("work on the branch fix/x", self.writ("swarm", plan, status=1).stderr)
        self.git("switch", "-q", "fix/x")
        self.assertIn("work on the branch fix/x", self.writ("swarm", "--resume", status=1).stderr)
        self.git("switch", "-q", "main")
        self.sh(self.mint("mender", "--worktree", "w"), "git merge -q --no-edit fix/x")
        self.writ("swarm", "--resume")
        self.assertEqual(self.git("ls-files", "last", "x"), "last\nx")

    def test_checks_and_retries(self):
        mend = ('if [ -z "$WRIT_FAILURE_LOG" ]; then %s; else grep -q "wants right" '
                '"$WRIT_FAILURE_LOG" && ! echo x >> "$WRIT_FAILURE_LOG" && %s; fi')
        check = "touch litter; grep -q right f || { echo wants right; exit 7; }"
        workers = self.swarm(self.plan(
            worker("mends", mend % (commit("f", "wrong"), commit("f", "right")), check=check),
            worker("stuck", "true", check=check),
            worker("forgets", 'touch g; grep "uncommitted: g" "$WRIT_FAILURE_LOG" && ' + commit("g")
                   + " || true"),
            worker("fails", "exit 3", check="touch checked"),
            worker("reformats", "true", check="echo more >> README.md", retries=0),
            worker("stopped", "no-such-program".split()),
            defaults={"retries": 2}), status=1)
        self.assert_results(workers, mends="done", stuck="check_failed", forgets="done",
                            fails="failed", reformats="check_failed", stopped="failed")
        self.assertEqual([entry["tries"] for entry in workers.values()], [2, 3, 2, 3, 1, 1])
        self.assertEqual(self.git("show", "writ/mends:f"), "right")
        self.assertEqual(workers["stuck"]["check"]["exit"], 7)
        for name in "stuck.log", "stuck.log.1", "stuck.log.2":
            self.assertIn("\nwants right\n", self.log(name))
        self.assertIn("README.md", workers["reformats"]["reason"])
        self.assertFalse((self.worktree("fails") / "checked").exists())


class Needs(PlanTest):
    def test_a_worker_starts_from_the_results_that_it_needs(self):
        workers = self.swarm(self.plan(
            worker("both", "cat api web base && " + commit("api", "again"), own="api",
                   needs=["api", "web"]),
            worker("api", own="api", needs="base"), worker("web", own="web", needs="base"),
            worker("base"),
            worker("rival", commit("web", "other")),
            worker("torn", needs=["web", "rival"]),
            worker("after", needs="torn"), worker("later", needs=["base", "after"])), status=1)
        self.assert_results(workers, both="done", api="done", web="done", base="done", rival="done",
                            torn="conflict", after="skipped", later="skipped")
        self.assertRegex(workers["torn"]["reason"], "of web conflicts with that of rival in: web")
        self.assertEqual(self.git("rev-parse", "writ/torn"), self.git("rev-parse", "main"))
        self.assertFalse(self.worktree("after").exists())
        self.assertEqual(self.git("show", "writ/both:api", "writ/both:web"), "again\nnew")
        self.writ("verify", "main..writ/both")
        self.assertEqual([token["actor"] for token in self.writ_json("token", "list")["tokens"]],
                         ["admin"])

    def test_faults_in_the_plan_are_found_before_anything_starts(self):
        for workers, cause in [
            ([worker("a", needs="b"), worker("b", needs="c"), worker("c", needs="a"),
              worker("d", needs="d")], r"cycle: a needs b needs c needs a\n.*cycle: d needs d$"),
            ([worker("a", needs="nobody")], r'needs "nobody", and no worker'),
            ([worker("a", worktree=".", needs="b"), worker("b")], "main checkout cannot start"),
            ([worker("a", merge={"squash": True}), worker("b", needs="a", merge=True)], "squash"),
            ([worker("a", check=" "), worker("b", retries=-1), worker("c", merge="yes"),
              worker("d", agent="claude", prompt="p"), {"actor": "e", "agent": "claude"},
              {"actor": "f", "agent": "clod", "prompt": "p"},
              worker("g", check="true", retries=1, max_runs=3), worker("h", merge={"chek": 1})],
             'empty\n.*"retries".*\n.*"merge" must.*\n.*not both\n.*go together.*\n.*claude, codex'
             '.*\n.*4 runs.*\n.*"chek"'),
        ]:
            self.assertRegex(self.problems(self.plan(*workers), 2), cause)
        plan = self.plan(worker("a", own="x"), worker("b", own="x", needs="a"),
                         worker("c", own="x", needs="a"))
        self.assertIn("c owns x too", self.problems(plan, 1))
        self.assertIsNone(self.server_pid())

    def test_missing_rights_are_found_before_anything_starts(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        self.mint("outsider", "--own", "theirs")
        plan = self.plan(worker("a", own="x"), worker("b", needs="a"),
                         worker("c", "true", check="make test", deny="exec:make *"),
                         worker("d", needs="a", own=["x", "theirs"], worktree="a"))
        self.assertRegex(self.problems(plan, 1, token=lead),
                         r'(?s)d: .*outsider.*c: refused: exec "make test".*b: "needs": .*admin')
        self.writ("swarm", self.plan(worker("a", own="x*", command=commit("x1")),
                                     worker("d", commit("x2"), needs="a", own="x*", worktree="a")),
                  token=lead)


class Merging(PlanTest):
    def test_only_what_succeeded_and_passes_on_the_base_lands(self):
        write(self.repo / "private", "")
        self.git("add", "private")
        self.git("commit", "-qm", "Add a private file")
        plan = self.plan(
            worker("after", needs="one"), worker("one"), worker("two"),
            worker("held", merge=False), worker("fails", commit("fails") + " && false"),
            worker("shares", worktree="shared"),
            worker("spoils", commit("spoils") + " && false", worktree="shared", needs="shares",
                   merge=False),
            worker("squashed", f"{commit('s1')} && {commit('s2')}",
                   merge={"squash": True, "check": "ls one s2"}),
            worker("idle", "true"), merge=True,
            defaults={"check": "touch litter && ! ls one two && ! cat private",
                      "deny": "read:private"})
        workers = self.swarm(plan, status=1)
        self.assertEqual({actor: entry["merge"]["result"] for actor, entry in workers.items()
                          if "merge" in entry},
                         dict(one="fast_forward", after="fast_forward", two="failed",
                              shares="refused", squashed="squashed", idle="up_to_date"))
        self.assertEqual(self.git("diff", "--name-only", "writ/idle", "main").split(),
                         ["after", "one", "s1", "s2"])
        self.writ("verify", "writ/idle..main")

        self.writ("worktree", "rm", "idle", "--force")
        self.plan(worker("one"), worker("two"), worker("idle", "true"), merge={"check": False})
        self.assertRegex(self.writ("swarm", "--resume").stdout,
                         "(?s)3 of 3 succeeded.*Merged writ/two into main.*2 of 2 are merged")

    def test_signed_copies_of_a_need_do_not_conflict_with_what_builds_on_it(self):
        key = self.home / "key"
        self.execute("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
        for setting in ("gpg.format", "ssh"), ("user.signingkey", key), ("commit.gpgsign", "true"):
            self.git("config", *setting)
        start = self.git("rev-parse", "main")
        self.swarm(self.plan(worker("a"), worker("b"),
                             worker("c", commit("a", "again"), needs=["a", "b"]), merge=True))
        self.assertEqual(self.git("show", "main:a"), "again")
        self.assertCountEqual(self.git("log", "--no-merges", "--format=%s", f"{start}..").split(),
                              "aba")
        self.writ("verify", f"{start}..main")

    def test_a_merge_that_would_be_refused_is_found_before_anything_starts(self):
        plan = self.plan(worker("a"), merge=True)
        lead = self.mint("lead", "--allow", "delegate:*")
        self.assertRegex(self.problems(plan, 1, token=lead), 'a: "merge": .*admin:tokens')
        write(self.repo / "writ.json", '{"check": "! ls a"}')
        self.assertIn("writ trust", self.problems(plan, 1))
        self.writ("trust", "--yes")
        workers = self.swarm(self.plan(worker("a"), worker("b"), merge=True,
                                       defaults={"check": "true"}), status=1)
        self.assertEqual([entry["merge"]["result"] for entry in workers.values()],
                         ["failed", "fast_forward"])


class Agents(PlanTest):
    def test_an_agent_gets_its_prompt_its_key_and_the_failure(self):
        self.env["PATH"] = ":".join(entry for entry in self.env["PATH"].split(":")
                                    if not shutil.which("claude", path=entry))
        plan = self.plan({"actor": "api", "prompt": "- Add $(paging)"}, worker("plain"), defaults={
            "agent": ["claude", "--model", "small"], "check": "ls api || ls plain", "retries": 1})
        self.assertRegex(self.problems(plan, 2), "(?s)needs a key.*not installed")
        write(self.home / ".local/bin/claude", f"""#!/bin/sh
            printf '<%s>' "$@"; writ check secret 'anthropic POST /v1/messages'; env
            if [ "$WRIT_FAILURE_LOG" ]; then {commit("api")}; fi""", 0o755)
        self.assert_results(self.swarm(plan, "--yes", env={"ANTHROPIC_API_KEY": KEY}),
                            api="done", plain="done")
        first, second = self.log("api.log.1"), self.log("api.log")
        self.assertRegex(first, r"(?s)<-p>< - Add \$\(paging\)\n.*ls plain><--model><small>allow")
        self.assertIn('cat "$WRIT_FAILURE_LOG"', second)
        self.assertNotIn(KEY, first + second)

        token = self.mint("bare", "--worktree", "bare")
        start = "agent", "claude", "bare", "--minted"
        self.assertIn("takes a token", self.writ(*start, status=125).stderr)
        self.assertIn("names no secret", self.writ(*start, token=token, status=126).stderr)
        self.assertIn("leave out --minted", self.writ(*start, "--own=x", status=125).stderr)


class Resuming(PlanTest):
    def test_a_killed_swarm_goes_on_where_it_was(self):
        self.assertIn("none to resume", self.writ("swarm", "--resume", status=2).stderr)
        wait = "test -e ~/again || { touch ~/again; echo ready; sleep 600; }"
        plan = self.plan(worker("first"), worker("slow", f"{wait}; {commit('slow')}", own="slow"),
                         worker("checked", check=wait),
                         worker("last", "cat first slow", needs=["first", "slow"]), jobs=2)
        swarm = self.spawn("writ", "swarm", plan, "--logs", self.scratch / "logs")
        self.wait_until(lambda: all("\nready" in "\n" + self.log(name)
                                    for name in ("slow.log", "checked.log")), "both wait")
        self.assertIn("still running", self.writ("swarm", "--resume", status=1).stderr)
        swarm.kill()
        swarm.wait()
        self.writ("swarm", "--resume", cwd=self.repo / "src", status=2)

        workers = self.swarm("--resume")
        self.assert_results(workers, first="done", slow="done", checked="done", last="done")
        self.assertEqual([entry["tries"] for entry in workers.values()], [0, 1, 1, 1])
        self.assertEqual(self.log("checked.log").count("writ: checking"), 2)
        self.assertEqual(self.writ_json("ps")["runs"], [])
        self.assertEqual([entry["tries"] for entry in self.swarm("--resume").values()], [0] * 4)

    def test_a_mended_plan_runs_what_failed_or_changed(self):
        steady = worker("steady", "true", check="touch litter")
        after = worker("after", "cat a", needs="a")
        self.swarm(self.plan(worker("a"), after, worker("b", "false"), steady), status=1)
        write(self.scratch / "logs/b.report.json", self.log("a.report.json"))
        self.assertEqual(self.swarm("--resume", status=1)["b"]["tries"], 1)

        plan = self.plan(worker("a", commit("a", "mended")), after, worker("b"), steady,
                         defaults={"timeout": "9m"})
        self.assertEqual([entry["tries"] for entry in self.swarm("--resume", plan).values()],
                         [1, 1, 1, 0])
        self.assertEqual(self.log("after.log"), "mended\n")
        self.plan({**steady, "check": "false"})
        self.assertRegex(self.writ("swarm", "--resume", status=1).stdout,
                         re.compile("^steady: checking\nsteady: check failed\n.*--resume", re.S))
