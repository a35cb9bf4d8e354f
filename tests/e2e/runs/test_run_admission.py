"""When nothing may start: dead tokens, refused commands, and hosts that cannot sandbox."""
import base64
import json

from harness import WritTest

MARK = "echo ran > mark"


def encode(document):
    return base64.urlsafe_b64encode(json.dumps(document).encode()).decode().rstrip("=")


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


class AdmissionTest(WritTest):
    def starts_nothing(self, status, cause, *command, **options):
        report = self.scratch / "report.json"
        prefix = options.pop("prefix", ())
        result = self.execute(
            *prefix,
            "writ",
            "run",
            "--report",
            report,
            *(command or ("-c", MARK)),
            status=status,
            **options,
        )
        self.assertIn(cause, result.stderr)
        self.assertTrue(result.stderr.startswith("writ: "), result.stderr)
        self.assertFalse((self.repo / "mark").exists())
        document = json.loads(report.read_text())
        self.assertEqual((document["exit"], document["command_exit"]), (status, None))
        return document

    def starts(self, token, *flags, **options):
        result = self.sh(token, MARK, *flags, **options)
        (self.repo / "mark").unlink()
        return result

    def test_forged_tokens(self):
        token = self.mint("worker")
        header, payload, signature = token.split(".")
        longer = encode({**claims_of(token), "exp": claims_of(token)["exp"] + 1})
        unsigned = encode({"alg": "none", "typ": "at+jwt"})
        for cause, forgery in [
            ("altered", f"{header}.{longer}.{signature}"),
            ("no Ed25519 signature", f"{unsigned}.{payload}."),
            ("token", "not-a-token"),
        ]:
            with self.subTest(cause):
                self.starts_nothing(126, cause, token=forgery)
        self.starts(token)

    def test_a_foreign_token(self):
        elsewhere = {"WRIT_HOME": str(self.scratch / "other")}
        foreign = self.mint("worker", env=elsewhere)
        self.addCleanup(self.writ, "server", "stop", env=elsewhere)
        self.mint("local")
        self.starts_nothing(126, "installation", token=foreign)
        self.starts(foreign, env=elsewhere)

    def test_an_expired_token(self):
        token = self.mint("worker", "--ttl", "1s")
        self.wait_until(
            lambda: self.writ("whoami", token=token, status=None).returncode, "it expires"
        )
        self.starts_nothing(126, "expired", token=token)

    def test_a_revoked_token_and_its_child(self):
        lead = self.mint("lead", "--allow", "delegate:*")
        child = self.mint("child", token=lead)
        self.starts(child)
        self.writ("token", "revoke", "--actor", "lead")
        self.starts_nothing(126, "revoked", token=lead)
        self.starts_nothing(126, "revoked", token=child)

    def test_no_token_and_no_server(self):
        token = self.mint("worker")
        self.starts_nothing(125, "WRIT_TOKEN")
        self.starts_nothing(125, "empty", env={"WRIT_TOKEN": ""})
        self.starts(token)
        self.stop_server()
        self.starts_nothing(125, "server", token=token)
        self.assertIsNone(self.server_pid())

    def test_a_refused_command_names_its_rule(self):
        token = self.mint("worker", "--deny", "exec:touch *")
        report = self.starts_nothing(126, "exec:touch *", "--", "touch", "mark", token=token)
        self.assertEqual(
            [(d["action"], d["resource"]) for d in report["denials"]], [("exec", "touch mark")]
        )
        self.starts_nothing(126, "exec:touch *", "-c", "true; touch mark", token=token)
        self.writ("run", "--", "true", token=token)

    def test_another_worktree(self):
        token = self.mint("worker", "--worktree", "mine")
        self.starts_nothing(126, "worktree", "--worktree", "theirs", "-c", MARK, token=token)
        self.starts_nothing(125, "worktree", "--worktree", "../x", "-c", MARK, token=token)
        self.assertFalse(self.worktree("theirs").exists())
        self.sh(token, "true", "--worktree", "mine")
        self.starts_nothing(125, "--worktree", token=self.mint("anywhere"), cwd=self.scratch)

    def test_the_none_backend(self):
        token = self.mint("worker")
        consent = {"WRIT_ALLOW_UNSANDBOXED": "1"}
        command = ("--backend", "none", "-c", MARK)
        self.starts_nothing(125, "WRIT_ALLOW_UNSANDBOXED=1", *command, token=token)
        self.assertIn(
            "warning: no sandbox", self.starts(token, "--backend", "none", env=consent).stderr
        )
        self.assertIn(
            '"backend": "none"', json.dumps(self.api("GET", "/v1/audit", self.admin_token()))
        )
        self.add_rules({"effect": "deny", "actor": "*", "action": "sandbox", "resource": "none"})
        self.starts_nothing(126, "sandbox:none", *command, token=token, env=consent)

    def test_a_host_without_user_namespaces(self):
        token = self.mint("worker")
        limit = 'echo %d > /proc/sys/user/max_user_namespaces && exec "$@"'
        without, within = (("unshare", "-Ur", "sh", "-c", limit % n, "sh") for n in (0, 10))
        self.starts_nothing(125, "sysctl -w user.max_user_namespaces", token=token, prefix=without)
        diagnosis = self.execute(*without, "writ", "doctor").stdout
        self.assertIn("user.max_user_namespaces", diagnosis)
        self.assertIn("landlock, only for tokens that name it", diagnosis)
        self.execute(*within, "writ", "run", "--", "true", token=token)

    def test_a_host_without_landlock_or_seccomp(self):
        token = self.mint("worker")
        self.starts(token)
        # The leak checker cannot run under a tracer.
        self.env["ASAN_OPTIONS"] += ":detect_leaks=0"
        for call, cause in (
            ("landlock_create_ruleset", "Landlock is not available"),
            ("seccomp", "seccomp"),
        ):
            tracer = ("strace", "-f", "-o", "/dev/null", "-e", f"inject={call}:error=ENOSYS")
            self.starts_nothing(125, cause, "--backend", "native", "-c", MARK, token=token,
                                prefix=tracer)

    def test_a_local_run_loads_no_tls_or_database_library(self):
        libraries = self.execute("sh", "-c", 'ldd "$(command -v writ)"').stdout
        self.assertIn("libc.so", libraries)
        self.assertNotRegex(libraries, "curl|tls|ssl|sqlite|microhttpd|seccomp")
