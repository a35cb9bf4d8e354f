"""TLS on both sides, runs against a remote server, logging in, and the pin."""
import codecs
import http.client
import json
import os
import pty
import signal
import socket
import ssl
from pathlib import Path

from cryptography import x509

from harness import PATIENCE_S, write
from net_harness import SITE, echo
from remote_harness import HOST, PORT, URL, Certificate, RemoteTest
from upstream import KEY, start_upstream


class Verifying(RemoteTest):
    def whoami(self, status=0, **env):
        return self.writ("whoami", token=self.admin, env={**self.remote, **env}, status=status)

    def test_the_certificate_must_be_trusted_and_for_the_host(self):
        for url in (URL, URL.replace(HOST, HOST.upper()) + "/", f"https://{SITE}:{PORT}",
                    f"https://[::1]:{PORT}", f"https://{HOST}:1,{URL}"):
            self.whoami(WRIT_URL=url)
        stranger = write(self.scratch / "stranger.pem", Certificate().pem)
        self.serve(8472, lambda connection: connection.sendall(b"HTTP/1.1 400 x\r\n\r\n"))
        for env, cause in [
            (dict(WRIT_CA_FILE=""), "no trusted authority"),
            (dict(WRIT_CA_FILE=str(stranger)), "no trusted authority"),
            (dict(WRIT_URL=f"https://other.example.com:{PORT}"), "for another host"),
            (dict(WRIT_URL=f"https://127.0.0.1:{PORT}"), "for another host"),
            (dict(WRIT_URL="https://none.example.com"), "none.example.com:443: Name or service"),
            (dict(WRIT_URL=f"https://{HOST}:8472"), "handshake failed"),
            (dict(WRIT_URL=f"http://127.0.0.1:{PORT}"), f"127.0.0.1:{PORT}"),
        ]:
            with self.subTest(env):
                self.assertIn(cause, self.whoami(3, **env).stderr)
        self.system_trust.write_text(self.authority.pem)
        self.whoami(WRIT_CA_FILE="")
        self.whoami(3, WRIT_CA_FILE=str(stranger))

    def test_an_expired_certificate_gets_no_token(self):
        self.issue(days=(-2, -1))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.chain_file, self.key_file)
        self.serve(443, lambda plain: self.requests.append(context.wrap_socket(plain, True).recv()))
        self.assertIn("has expired", self.whoami(3, WRIT_URL=f"https://{HOST}").stderr)
        self.assertEqual(self.requests, [])

    def test_a_certificate_must_be_meant_for_a_server(self):
        known = x509.ExtendedKeyUsageOID
        self.issue(purposes=[known.CLIENT_AUTH, known.SERVER_AUTH])
        self.await_logged(self.server, "now serving")
        self.whoami()
        self.issue(purposes=[known.CLIENT_AUTH])
        self.await_logged(self.server, "now serving")
        self.assertIn("not meant for a server", self.whoami(3).stderr)

    def test_ca_files_as_people_save_them(self):
        text = f"# Ours\n{Certificate().pem}\n{self.authority.pem}".replace("\n", "\r\n")
        for content in text.encode(), codecs.BOM_UTF8 + text.encode():
            self.ca_file.write_bytes(content)
            self.whoami()
        for content, cause in [(self.authority.key_pem, "no certificate in PEM"),
                               (self.authority.pem[:200], "cannot be read")]:
            self.ca_file.write_text(content)
            self.assertIn(cause, self.whoami(2).stderr)

    def test_session_keys_are_never_logged_and_a_local_run_loads_no_tls(self):
        self.whoami(SSLKEYLOGFILE=str(self.scratch / "keys.log"))
        self.assertFalse((self.scratch / "keys.log").exists())
        loaded = self.sh(self.mint("a"), "true", env={"LD_DEBUG": "files"}).stderr
        self.assertIn("libc.so", loaded)
        self.assertNotIn("libgnutls", loaded)


class Serving(RemoteTest):
    def connect(self, version=ssl.TLSVersion.TLSv1_3, ciphers="DEFAULT"):
        context = ssl.create_default_context(cafile=self.ca_file)
        context.verify_flags = ssl.VERIFY_DEFAULT
        context.maximum_version = version
        context.set_ciphers(ciphers)
        plain = socket.create_connection((SITE, PORT), PATIENCE_S)
        return self.enterContext(context.wrap_socket(plain, server_hostname=HOST))

    def serial(self):
        return x509.load_der_x509_certificate(self.connect().getpeercert(True)).serial_number

    def test_a_new_certificate_is_taken_up_and_a_bad_one_is_not(self):
        earlier = self.connect()
        good = self.issue()
        self.await_logged(self.server, "now serving")
        self.assertEqual(self.serial(), good.serial)
        earlier.sendall(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")
        self.assertIn(b"200 OK", earlier.recv())

        for spoil, cause in [
            (lambda: self.put(self.key_file, Certificate().key_pem), "is not the key"),
            (lambda: self.put(self.key_file, good.key_pem[:99]), "a private key"),
            (self.key_file.unlink, "No such file"),
            (lambda: self.issue(days=(-2, -1)), "expired at"),
            (lambda: self.issue(days=(1, 2)), "not valid before"),
            (lambda: self.put(self.chain_file, ""), "no certificate"),
        ]:
            spoil()
            self.await_logged(self.server, cause)
            self.assertEqual(self.serial(), good.serial)
        self.server.send_signal(signal.SIGHUP)
        good = self.issue()
        self.await_logged(self.server, "now serving")
        self.assertEqual(self.serial(), good.serial)

    def test_weak_ciphers_are_refused(self):
        self.connect(ssl.TLSVersion.TLSv1_2)
        with self.assertRaises(OSError):
            self.connect(ssl.TLSVersion.TLSv1_2, "ECDHE-ECDSA-AES128-SHA")

    def test_a_start_without_a_good_pair_fails(self):
        for flags in (["--listen", f"{SITE}:0"], ["--listen", "[::]:0"],
                      ["--listen", "127.0.0.1:0", "--tls-cert", self.chain_file],
                      ["--tls-cert", self.chain_file, "--tls-key", self.key_file]):
            self.assertIn("--tls-key", self.execute("writd", *flags, status=2).stderr)
        self.put(self.key_file, Certificate().key_pem)
        self.assertIn("is not the key", self.execute(*self.writd_command(), status=1).stderr)

    def test_tls_turns_the_limits_on_unless_they_are_off(self):
        def is_limited():
            connection = self.connect()
            for _ in range(400):
                connection.sendall(b"GET /v1/whoami HTTP/1.1\r\nHost: x\r\n"
                                   b"Authorization: Bearer forged\r\n\r\n")
                reply = http.client.HTTPResponse(connection)
                reply.begin()
                if json.load(reply)["code"] == "rate_limited":
                    return True
            return False

        self.assertTrue(is_limited())
        self.stop_writd(self.server)
        self.start_writd("--failure-limit", "off")
        self.assertFalse(is_limited())

    def test_a_handshake_that_stalls_costs_nothing_and_is_closed(self):
        def ticks():
            return sum(map(int, Path(f"/proc/{self.server.pid}/stat").read_text().split()[13:15]))

        self.stop_writd(self.server)
        self.start_writd("--request-timeout", "1s")
        before = ticks()
        with socket.create_connection((SITE, PORT), PATIENCE_S) as plain:
            plain.sendall(b"\x16\x03\x01")
            while plain.recv(100):
                pass
        self.assertLess(ticks() - before, os.sysconf("SC_CLK_TCK") / 4)


class Running(RemoteTest):
    def setUp(self):
        super().setUp()
        self.env.update(self.remote)

    def test_a_nested_run_publishes_and_is_confined(self):
        write(self.repo / "admin.jwt", self.admin)
        line = """writ run --as api --worktree api -c 'echo 2 >> README.md; git commit -qam Far' &&
                  ! writ whoami --token-file admin.jwt"""
        token = self.person()
        self.assertIn("only the run's token", self.sh(token, line).stderr)
        self.writ("verify", "main..writ/api", token=self.admin)
        self.assertEqual(self.git("log", "-1", "--format=%s", "writ/api"), "Far")
        self.assertIsNone(self.server_pid())

    def test_a_run_outlasts_a_restart_and_dies_when_revoked_leaving_no_process(self):
        front = self.start(self.person(), "echo ready; read x")
        self.stop_writd(self.server)
        self.start_writd()
        self.wait_until(lambda: self.connections(), "the lease is back")
        self.as_admin("token", "revoke", "--actor", "dev", status=None)
        self.assertEqual(front.wait(PATIENCE_S), 124)
        self.wait_until(lambda: not self.connections(), "every tunnel has ended")

    def connections(self):
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        return [row for row in rows if row[2].endswith(f":{PORT:04X}") and row[3] == "01"]

    def test_an_ask_for_a_host_waits_at_the_server(self):
        self.serve(7, echo)
        line = self.python(f's = socket.create_connection(("{HOST}", 7)); s.send(b"hi"); '
                           'print(s.recv(2))')
        front = self.spawn("writ", "run", "-c", line, token=self.person("--ask", f"net:{HOST}"))
        (ask,) = self.wait_until(
            lambda: self.writ_json("approvals", "list", token=self.admin)["approvals"], "it asks")
        self.writ("approvals", "approve", ask["id"], token=self.admin)
        self.assertEqual(self.finish(front).stdout, "b'hi'\n")

    def test_a_bound_token_streams_through_the_broker(self):
        def answer(handler):
            handler.begin()
            for part in (*[handler.body] * 8, b""):
                handler.chunk(part)

        self.writ("secret", "set", "api", "--url", start_upstream(self, answer).url, input=KEY,
                  token=self.admin)
        line = """seq 50000 > /tmp/body; for _ in $(seq 8); do cat /tmp/body; done > /tmp/wanted
                  curl -sS -H "Authorization: Bearer $API_API_KEY" --data-binary @/tmp/body \\
                      $API_BASE_URL/x | cmp - /tmp/wanted"""
        self.sh(self.person("--bind", "--allow", "secret:api"), line)

    def test_a_hooks_command_finds_the_server_without_the_hooks_variables(self):
        path = write(self.scratch / "dev.jwt", self.person())
        event = dict(hook_event_name="PreToolUse", session_id="s", cwd=str(self.repo),
                     tool_name="Bash", tool_input=dict(command="echo far"))
        answer = self.writ("hook", "claude", "--token-file", path, input=json.dumps(event)).stdout
        command = json.loads(answer)["hookSpecificOutput"]["updatedInput"]["command"]
        result = self.execute("sh", "-c", command, env=dict.fromkeys(self.remote, ""))
        self.assertEqual(result.stdout, "far\n")

    def test_a_large_policy_goes_there_and_back(self):
        policy = self.writ_json("policy", "show", token=self.admin)
        policy["rules"] += [dict(effect="deny", actor="x", action="exec", resource=f"{n:0900}")
                            for n in range(1500)]
        self.writ("policy", "apply", write(self.scratch / "big.json", json.dumps(policy)),
                  token=self.admin)
        self.assertEqual(self.writ_json("policy", "show", token=self.admin)["rules"],
                         policy["rules"])


class LoggingIn(RemoteTest):
    def login(self, token, **options):
        return self.writ("login", URL, "--ca-file", self.ca_file, input=token, **options)

    def test_the_login_takes_the_place_of_the_admin_token(self):
        self.assertIn("as dev", self.login(self.person()).stdout)
        saved = self.writ_home / "login.json"
        self.assertEqual(saved.stat().st_mode & 0o777, 0o600)
        self.ca_file.unlink()
        for repo in (self.repo, self.make_repo(self.home / "second")):
            self.writ("run", "--as", "api", "test", "!", "-e", saved, cwd=repo)
        self.assertEqual(self.writ_json("whoami")["credential"], "login.json")
        self.assertIn("no token", self.writ("run", "true", status=125).stderr)
        self.writ("check", "exec", "ls", status=2)
        self.assertIsNone(self.server_pid())

        self.writ("logout")
        self.assertEqual(self.writ_json("whoami")["actor"], "admin")
        self.assertEqual(self.writ_json("logout"), {"logged_out": False, "revoked": False})

    def test_the_saved_token_goes_to_no_other_url(self):
        self.login(self.person())
        self.writ("whoami", env={"WRIT_URL": URL})
        for urls in (f"https://{SITE}:{PORT}", f"{URL},https://{SITE}:{PORT}"):
            result = self.writ("whoami", env={**self.remote, "WRIT_URL": urls}, status=2)
            self.assertIn("no token for", result.stderr)

    def test_a_failed_login_keeps_the_last_and_logout_can_revoke(self):
        token = self.person()
        self.login(token)
        self.login(token[:-4] + "AAAA", status=1)
        self.writ("login", f"https://{SITE}:{PORT}", input=token, status=3)
        child = self.mint("child")
        self.writ("logout", "--revoke")
        self.assertIn("revoked", self.writ("whoami", token=child, env=self.remote, status=1).stderr)

    def test_a_damaged_login_is_an_error_and_logout_mends_it(self):
        write(self.writ_home / "login.json", '{"token": eyJsecret')
        result = self.writ("whoami", status=2)
        self.assertIn("writ logout", result.stderr)
        self.assertNotIn("secret", result.stderr)
        self.writ("logout")
        self.writ("whoami")

    def test_a_token_is_pasted_unseen_and_another_home_is_pointed_out(self):
        ours, theirs = pty.openpty()
        process = self.spawn("writ", "login", URL, "--ca-file", self.ca_file, stdin=theirs,
                             stderr=theirs, start_new_session=True)
        os.close(theirs)
        terminal = self.enterContext(open(ours, "rb", 0))
        self.assertIn(b"Paste", os.read(ours, 100))
        os.write(ours, self.person("--home", "/home/other").encode() + b"\n")
        self.assertIn("as dev", self.finish(process).stdout)
        shown = ""
        while "--home" not in shown:
            shown += self.read_line(terminal)
        self.assertIn(f"--home {self.home}", shown)
        self.assertNotIn("eyJ", shown)
        self.assertIn("keeps its parent's home",
                      self.writ("token", "mint", "a", "--home", self.home, status=2).stderr)


class Secrets(RemoteTest):
    def test_a_run_reads_neither_the_services_settings_nor_its_key(self):
        hidden = [write(path, "secret") for path in (
            self.etc / "writ/writd.env", self.etc / "writ/tls/key.pem",
            self.home / ".config/writ/writd.env")]
        write(self.etc / "writ/other", "plain ")
        write(self.home / ".config/other", "plain")
        token = self.mint("a", "--allow", "write:~/.config")
        result = self.sh(token, "cat /etc/writ/other /etc/writ/writd.env /etc/writ/tls/key.pem "
                                "~/.config/other ~/.config/writ/writd.env;"
                                "echo LD_PRELOAD=x > ~/.config/writ/writd.env", status=None)
        self.assertEqual((result.stdout, hidden[-1].read_text()), ("plain plain", "secret"))


class Pinning(RemoteTest):
    def pin(self, **fields):
        return write(self.etc / "writ/client.json", json.dumps(fields))

    def test_a_user_cannot_choose_another_server(self):
        local = f"unix:{self.writ_home}/writd.sock"
        self.writ("login", local, input=self.mint("private"))
        token = self.person()
        self.pin(url=[URL, f"https://{SITE}:{PORT}"], ca_file=str(self.ca_file))

        self.assertIn("writ login", self.writ("token", "list", status=2).stderr)
        self.assertIn("pins", self.writ("token", "list", env={"WRIT_URL": local}, status=2).stderr)
        self.assertIn("pins", self.writ("login", local, input=token, status=2).stderr)
        self.writ("login", input=token)
        self.writ("whoami", env={"WRIT_URL": f"https://{SITE}:{PORT}"})
        self.writ("run", "--as", "lead", "--allow", "delegate:*", "-c", "writ run --as inner true")

    def test_a_user_cannot_choose_another_authority(self):
        self.pin(url=URL)
        env = {**self.remote, "SSL_CERT_FILE": str(self.ca_file)}
        self.writ("whoami", token=self.admin, env=env, status=3)
        self.writ("login", "--ca-file", self.ca_file, input=self.admin, status=2)
        self.system_trust.write_text(self.authority.pem)
        self.writ("whoami", token=self.admin)

    def test_no_private_server_starts_and_a_bad_pin_fails_closed(self):
        path = self.pin(url=f"unix:{self.writ_home}/writd.sock")
        self.writ("token", "list", status=3)
        for text, cause in [("", "client.json"), ("{}", '"url"'), ('{"url": []}', "not a server"),
                            (f'{{"url": "{URL}",\n "cafile": "x"}}', "line 2"),
                            (f'{{"url": "{URL}", "ca_file": "ca.pem"}}', "absolute")]:
            path.write_text(text)
            self.assertIn(cause, self.writ("token", "list", status=2).stderr)
        path.unlink()
        path.symlink_to("gone")
        self.assertIn("client.json", self.writ("token", "list", status=2).stderr)
        self.assertIsNone(self.server_pid())
        path.unlink()
        self.writ("token", "list")
