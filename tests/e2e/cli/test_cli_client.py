"""Finding and starting the server, choosing a credential, and replies that are not a server's."""
import json
import os
import shutil
import socket
import threading
from pathlib import Path

from harness import BIN, PATIENCE_S, WritTest, write


def reply(body, status="200 OK", headers=""):
    return f"HTTP/1.1 {status}\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}"


class Impostor:
    """Answers each request with the next of `replies`, and then closes that connection."""

    def __init__(self, test, *replies, path=None):
        self.listener = (socket.create_server(str(path), family=socket.AF_UNIX) if path
                         else socket.create_server(("127.0.0.1", 0)))
        self.env = {"WRIT_URL": f"unix:{path}" if path
                    else "http://127.0.0.1:%d" % self.listener.getsockname()[1]}
        self.replies = list(replies)
        self.requests = []
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()
        test.addCleanup(self.close)

    def serve(self):
        while True:
            try:
                connection, _ = self.listener.accept()
            except OSError:
                return
            with connection:
                connection.settimeout(PATIENCE_S)
                if request := connection.recv(65536):
                    self.requests.append(request.decode())
                    # Corked, the reply and the end of the stream arrive together.
                    if connection.family == socket.AF_INET:
                        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
                    connection.sendall(self.replies.pop(0).encode() if self.replies else b"")

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join()
        self.listener.close()


class Replies(WritTest):
    def test_malformed_replies_are_refused(self):
        good = '{"decision":"allow","reason":"why"}'
        for text, status in [
            (reply(good), 0),
            ("", 3),
            ("SSH-2.0\r\n\r\n", 3),
            (reply(good)[:-1], 3),
            (reply(good) + "x", 3),
            (reply(good, headers="Content-Length: 2\r\n"), 3),
            (reply(good, headers="Transfer-Encoding: chunked\r\n"), 3),
            (reply(good, headers="X: " + "x" * 17000 + "\r\n"), 3),
            (reply(good, status="302 Found"), 3),
            ("HTTP/1.1 200 OK\r\nContent-Length: 99999999999999999999\r\n\r\n", 3),
            ("HTTP/1.1 200 OK\r\n\r\n" + good, 3),
            (reply("<html>"), 3),
            (reply("[]"), 3),
            (reply("{}"), 1),
            (reply('{"code":"needs_approval","detail":"wait"}', status="403 Forbidden"), 4),
        ]:
            with self.subTest(text[:80]):
                server = Impostor(self, text)
                self.writ("check", "exec", "ls", token="t", env=server.env, status=status)
                self.assertEqual(len(server.requests), 1)

    def test_a_closed_connection_is_replaced_and_pages_are_followed(self):
        server = Impostor(self, reply('{"tokens":[{"id":"a"}],"next":"a&b"}'),
                          reply('{"tokens":[{"id":"b"}],"next":null}'))
        listed = self.writ_json("token", "list", "--actor", "x y", token="t", env=server.env)
        self.assertEqual(listed["tokens"], [{"id": "a"}, {"id": "b"}])
        self.assertIn("actor=x%20y&after=a%26b HTTP/1.1", server.requests[1])

    def test_a_token_cannot_add_a_header(self):
        server = Impostor(self, reply("{}"))
        self.writ("whoami", token="a\r\nX-Evil: 1", env=server.env, status=1)
        self.assertEqual(server.requests, [])
        self.writ("whoami", token="a\r\n", env=server.env)
        self.assertIn("Authorization: Bearer a\r\n", server.requests[0])

    def test_urls_in_the_clear_or_malformed_are_refused(self):
        for url, cause in [("http://host.invalid:80", "only on loopback"),
                           ("http://127.0.0.1:1@host.invalid:80", "only on loopback"),
                           ("https://u@localhost:1", "no user"), ("http://localhost", "port"),
                           ("http://localhost:1/v1", "port"), ("/a/socket", "unix:PATH")]:
            result = self.writ("whoami", token="t", env={"WRIT_URL": url}, status=2)
            self.assertRegex(result.stderr, f"WRIT_URL.*{cause}")


class Credentials(WritTest):
    def test_the_file_beats_the_variable_which_beats_the_admin(self):
        path = write(self.scratch / "a.jwt", self.mint("a"))
        other = self.mint("b")
        self.assertEqual(self.writ_json("whoami")["actor"], "admin")
        self.assertEqual(self.writ_json("whoami", token=other)["actor"], "b")
        self.assertEqual(self.writ_json("whoami", "--token-file", path, token=other)["actor"], "a")
        self.assertEqual(self.writ_json("whoami", "--token-file", "-", input=other)["actor"], "b")

    def test_an_empty_or_missing_credential_never_falls_back(self):
        empty = write(self.scratch / "empty.jwt", "\n")
        self.assertIn("is empty", self.writ("whoami", "--token-file", empty, status=2).stderr)
        self.assertIn("is empty", self.writ("whoami", env={"WRIT_TOKEN": ""}, status=2).stderr)
        self.assertIn("none.jwt", self.writ("whoami", "--token-file", "none.jwt", status=2).stderr)
        self.writ("whoami")
        self.writ("check", "exec", "ls", status=2)
        self.assertIn("no token", self.writ("run", "true", status=125).stderr)

    def test_token_files_as_people_save_them(self):
        text = self.mint("a") + "\r\n"
        path = self.scratch / "a.jwt"
        for content in text.encode("utf-8-sig"), f"\n {text}\n".encode(), text.strip().encode():
            path.write_bytes(content)
            self.assertEqual(self.writ_json("whoami", "--token-file", path)["actor"], "a")
        for encoding in "utf-16", "utf-16-le", "utf-16-be":
            path.write_text(text, encoding)
            self.assertIn("UTF-16", self.writ("whoami", "--token-file", path, status=2).stderr)
        path.write_text("\n" + text + text)
        result = self.writ("whoami", "--token-file", path, status=1)
        self.assertIn(f"line 2, column {len(text) - 1}: expected one token", result.stderr)
        self.assertNotIn("eyJ", result.stderr)

    def test_the_admin_token_goes_only_to_this_homes_server(self):
        self.spawn("writd", "--listen", "127.0.0.1:0")
        self.wait_until(self.server_pid, "the server listens")
        own = [url for url in self.writ_json("server", "info")["listen"] if "http:" in url][0]
        (self.scratch / "link").symlink_to(self.writ_home)
        for url in (own, own.replace("127.0.0.1", "localhost") + "/",
                    f"unix:{self.scratch}/link/writd.sock"):
            self.assertEqual(self.writ_json("whoami", env={"WRIT_URL": url})["actor"], "admin")
        other = Impostor(self, reply("{}"))
        self.assertIn("admin.token goes only", self.writ("whoami", env=other.env, status=2).stderr)
        self.assertEqual(other.requests, [])

    def test_the_admin_token_follows_no_link_that_only_seems_to_lead_home(self):
        self.mint("a")
        other = Impostor(self, reply("{}", headers="Connection: close\r\n"),
                         path=self.scratch / "other")
        (self.scratch / "other,unix:").symlink_to("/")
        urls = f"{other.env['WRIT_URL']},unix:{self.writ_home}/writd.sock"
        self.assertEqual(self.writ_json("whoami", env={"WRIT_URL": urls})["actor"], "admin")
        self.assertEqual(other.requests, [])

    def test_cached_keys_recover_from_damage_and_from_a_new_installation(self):
        self.sh(self.mint("a"), "true")
        cache, = self.writ_home.glob("jwks-*.json")
        old_keys = cache.read_text()
        cache.write_text("{")
        old_token = self.mint("a")
        self.sh(old_token, "true")
        self.assertEqual(cache.read_text(), old_keys)

        self.writ("server", "stop")
        for path in (*self.writ_home.glob("writ.db*"), self.writ_home / "admin.token"):
            path.unlink()
        self.sh(self.mint("a"), "true")
        self.assertNotEqual(cache.read_text(), old_keys)
        self.sh(old_token, "true", status=126)


class Starting(WritTest):
    def test_racing_starts_all_reach_one_server(self):
        racers = [self.spawn("writ", "server", "info", "--json") for _ in range(16)]
        pids = {json.loads(self.finish(racer).stdout)["pid"] for racer in racers}
        self.assertEqual(pids, {self.server_pid()})

    def test_the_server_holds_nothing_of_its_callers(self):
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.writ("server", "info", pass_fds=[writer])
        os.close(writer)
        os.set_blocking(reader, False)
        self.assertEqual(os.read(reader, 1), b"")
        self.assertEqual(os.getsid(self.server_pid()), self.server_pid())

    def test_what_starts_no_server(self):
        token = self.mint("a")
        pid = self.server_pid()
        self.assertEqual(self.writ_json("server", "stop"), {"stopped": True, "pid": pid})
        status = Path(f"/proc/{pid}/stat")
        self.assertRegex(self.execute("cat", status, status=None).stdout, r"^$|\) [ZX] ")

        self.assertEqual(self.writ_json("server", "stop"), {"stopped": False, "pid": None})
        result = self.writ("token", "list", env={"WRIT_AUTOSTART": "0"}, status=3)
        self.assertIn("WRIT_AUTOSTART=0", result.stderr)
        self.writ("token", "list", env={"WRIT_URL": f"unix:{self.scratch}/none.sock"}, status=3)
        self.writ("check", "exec", "ls", token=token, status=3)
        self.sh(token, "true", status=125)
        self.assertIsNone(self.server_pid())
        self.writ("token", "list")
        self.writ("check", "exec", "ls", token=token)

    def test_writd_is_found_beside_writ_and_then_in_path(self):
        alone = self.scratch / "alone"
        alone.mkdir()
        writ = shutil.copy(BIN / "writ", alone)
        result = self.execute(writ, "whoami", env={"PATH": str(alone)}, status=3)
        self.assertIn("install it beside writ", result.stderr)

        broken = write(alone / "writd", "#!/bin/sh\necho in $(pwd), a fault >&2; exit 1\n", 0o755)
        result = self.execute(writ, "whoami", status=3)
        self.assertIn("in /, a fault", result.stderr)
        self.assertNotIn("install it", result.stderr)
        broken.unlink()
        self.execute(writ, "whoami")
