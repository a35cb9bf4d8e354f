"""Runs that work together: nesting, teams, detaching, joining, and seeded homes."""
import json
from pathlib import Path

from harness import WritTest, write

WAIT = "echo ready; read x"

SERVER = "python3 -u -m http.server --bind 127.0.0.1 3000"
FETCH = (
    "python3 -c 'import urllib.request as u; "
    'print(u.urlopen("http://127.0.0.1:3000/README.md").read().decode(), end="")\''
)


class NestingTest(WritTest):
    def lead(self, *flags):
        return self.mint("lead", "--allow", "delegate:*", *flags)

    def test_a_command_mints_a_child_and_runs_it_in_a_sibling_sandbox(self):
        line = """
            writ token mint api --worktree api --own 'src/api/**' > /tmp/api.jwt &&
            echo input | writ run --token-file /tmp/api.jwt -c '
                cat > src/api/api.c; git commit -qam Nested; pwd; echo problem >&2
                test -z "$WRIT_TOKEN" && test ! -e /tmp/api.jwt && exit 7'
            echo status $?; test ! -e %s/README.md""" % self.worktree(
            "api"
        )
        result = self.sh(self.lead(), line, "--worktree", "lead")
        self.assertEqual(
            (result.stdout, result.stderr), (f"{self.worktree('api')}\nstatus 7\n", "problem\n")
        )
        self.assertEqual(self.git("show", "writ/api:src/api/api.c"), "input")

    def test_only_a_token_that_delegates_gets_the_server(self):
        line = 'test -n "$WRIT_TOKEN" && test -S /run/writ/writd.sock && writ whoami'
        self.assertIn("lead", self.sh(self.lead(), line).stdout)
        self.sh(
            self.mint("worker"), 'test -z "$WRIT_TOKEN$WRIT_URL" && test ! -e /run/writ/writd.sock'
        )

    def test_it_never_gains_more_than_its_own_token(self):
        secret = write(self.scratch / "data/secret", "canary")
        self.env["API_KEY"] = "canary"
        stronger = self.mint("other", "--allow", f"read:{secret.parent}", "--allow", "delegate:*")
        write(self.repo / "other.jwt", stronger)
        write(self.repo / "admin.jwt", self.admin_token())
        self.sh(stronger, f"writ run --as child --allow read:{secret.parent} -- cat {secret}")

        lead = self.lead()
        for line, status in [
            (f"writ run --as child --allow read:{secret.parent} -- cat {secret}", 126),
            (f"writ run --as child -- cat {secret}", 1),
            (f"writ run --as child --home-seed {secret} -- cat ~/secret", 126),
            (f"writ run --token-file other.jwt -- cat {secret}", 126),
            ("writ token list --token-file admin.jwt", 1),
            ("writ run --as child -- printenv API_KEY", 1),
            ("WRIT_ALLOW_UNSANDBOXED=1 writ run --as child --backend none -- true", 126),
        ]:
            with self.subTest(line):
                result = self.sh(lead, line, status=status, env={"WRIT_ALLOW_UNSANDBOXED": "1"})
                self.assertNotIn("canary", result.stdout)

    def test_a_token_without_a_repository_cannot_choose_one_from_inside(self):
        self.mint("starter")
        body = {"actor": "lead", "allow": ["delegate:*"]}
        lead = self.api("POST", "/v1/tokens", self.admin_token(), body, 201)["token"]
        self.sh(lead, "writ run --as child --repo /usr -- true", status=126)
        self.sh(lead, "writ run --as child -- cat README.md")

    def test_an_unsandboxed_lead_delegates_with_its_own_token(self):
        line = "writ run --as child --worktree c -- pwd && writ whoami --json"
        consent = {"WRIT_ALLOW_UNSANDBOXED": "1"}
        output = self.sh(self.lead(), line, "--backend", "none", env=consent).stdout
        directory, identity = output.split("\n", 1)
        self.assertEqual(directory, str(self.worktree("c")))
        self.assertEqual(json.loads(identity)["actor"], "lead")

    def test_revoking_the_lead_ends_both_levels(self):
        front = self.start(self.lead(), f"writ run --as child --worktree c -c '{WAIT}'")
        runs = self.api("GET", "/v1/runs", self.admin_token())["runs"]
        self.assertEqual([run["parent_run"] for run in runs], [None, runs[0]["id"]])
        self.assertEqual(len(self.writ_json("token", "revoke", "--actor", "lead")["runs_ended"]), 2)
        self.finish(front, 124)
        self.assertEqual(list((self.writ_home / "gateways").iterdir()), [])


class TeamTest(WritTest):
    def test_a_team_shares_a_directory_with_itself_alone(self):
        self.sh(
            self.mint("a", "--worktree", "a", "--allow", "team:red"),
            'echo plan > "$WRIT_TEAM_DIR/note"',
        )
        read = "cat /run/writ/teams/red/note"
        self.assertEqual(
            self.sh(self.mint("b", "--worktree", "b", "--allow", "team:red"), read).stdout, "plan\n"
        )
        blue = self.mint("c", "--allow", "team:blue")
        self.sh(blue, read, status=1)
        self.sh(blue, read, "--team", "red", status=126)
        self.sh(self.mint("d"), 'test -z "$WRIT_TEAM_DIR"')
        self.sh(self.mint("e", "--allow", "team:*"), 'cat "$WRIT_TEAM_DIR/note"', "--team", "red")

    def test_detach_join_and_kill(self):
        token = self.mint("dev", "--worktree", "dev")
        detached = json.loads(self.sh(token, SERVER, "--detach", "--json").stdout)
        self.addCleanup(self.writ, "token", "revoke", "--actor", "dev")
        log = Path(detached["log"])
        self.wait_until(lambda: "Serving" in log.read_text(), "the server listens")

        self.sh(token, FETCH, status=1)
        self.assertEqual(self.sh(token, FETCH, "--join", detached["run"]).stdout, "readme\n")
        self.sh(
            self.mint("stranger", "--worktree", "s"), FETCH, "--join", detached["run"], status=126
        )

        joiner = self.start(token, WAIT, "--join", detached["run"])
        second = self.api("GET", "/v1/runs", token)["runs"][1]["id"]
        self.assertEqual(self.sh(token, FETCH, "--join", second).stdout, "readme\n")
        self.writ("kill", detached["run"])
        self.sh(token, FETCH, "--join", second, status=1)
        self.finish(joiner, input="\n")
        self.wait_until(lambda: "writ: stopped" in log.read_text(), "the log says why")


class HomeSeedTest(WritTest):
    def test_a_seed_is_a_private_writable_copy_of_what_may_be_read(self):
        write(self.home / ".config/tool/settings", "original\n")
        write(self.home / ".config/tool/key", "canary")
        write(self.home / ".toolrc", "rc\n")
        seeds = ("--home-seed", self.home / ".config/tool", "--home-seed", "~/.toolrc")
        self.assertIn(
            "may not read", self.sh(self.mint("plain"), "true", *seeds, status=126).stderr
        )

        for name, grant in (("exact", "read:~/.config/tool"), ("wider", "read:~/.config")):
            token = self.mint(
                "worker",
                "--worktree",
                name,
                "--allow",
                grant,
                "--allow",
                "read:~/.toolrc",
                "--deny",
                "read:~/.config/tool/key",
            )
            line = "cd ~/.config/tool && echo mine >> settings && cat settings ~/.toolrc && ls"
            self.assertEqual(self.sh(token, line, *seeds).stdout, "original\nmine\nrc\nsettings\n")
            self.assertEqual(
                self.sh(token, line, *seeds).stdout, "original\nmine\nmine\nrc\nsettings\n"
            )
        self.assertEqual((self.home / ".config/tool/settings").read_text(), "original\n")

    def test_writ_home_is_never_seeded(self):
        write(self.home / ".local/notes", "notes")
        token = self.mint("worker", "--allow", "read:~/**")
        self.sh(token, "true", "--home-seed", self.writ_home, status=126)
        self.sh(
            token, "cat ~/.local/notes && test ! -e ~/.local/state/writ", "--home-seed", "~/.local"
        )
