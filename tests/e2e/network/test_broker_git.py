"""Fetching and pushing through the broker, against git's own HTTP backend."""
import gzip
import hashlib
import json
import subprocess
import zlib

from forge import PASSWORD, start_forge
from git_harness import CurrentGit, GitTest, change
from harness import UnixConnection, write
from upstream import KEY

ZERO = "0" * 40
PUSH = "/app.git/git-receive-pack"


def packet(text):
    return b"%04x%s" % (len(text) + 4, text.encode())


def commands(*updates, wants="report-status side-band-64k"):
    lines = [" ".join(update) for update in updates]
    return b"".join(map(packet, [f"{lines[0]}\0 {wants}", *lines[1:]])) + b"0000"


def entry(kind, content, base=b""):
    """One object of a pack, of 16 to 2,047 bytes."""
    size = len(content)
    return bytes([0x80 | kind << 4 | size & 15, size >> 4]) + base + zlib.compress(content)


def pack_of(*entries):
    data = b"PACK\0\0\0\2" + len(entries).to_bytes(4, "big") + b"".join(entries)
    return data + hashlib.sha1(data).digest()


def delta(base, content):
    """Makes `content` from `base`, both of 128 to 16,383 bytes, by inserting all of it."""
    sizes = b"".join(bytes([0x80 | len(each) & 127, len(each) >> 7]) for each in (base, content))
    pieces = (content[at:at + 100] for at in range(0, len(content), 100))
    return sizes + b"".join(bytes([len(piece)]) + piece for piece in pieces)


class ForgeTest(GitTest):
    """`origin` is `self.remote`, and `self.token` may use its secret."""

    def setUp(self):
        super().setUp()
        self.remote = self.scratch / "forge/app.git"
        self.git("clone", "-q", "--bare", self.repo, self.remote)
        self.forge = start_forge(self, self.remote.parent)
        self.git("remote", "add", "origin", f"{self.forge.url}/app.git")
        self.writ("secret", "set", "forge", "--git", "--url", self.forge.url, input=KEY)
        self.token = self.pusher()

    def pusher(self, *rights):
        flags = [word for right in ("secret:forge", *rights) for word in ("--allow", right)]
        return self.mint("worker", "--worktree", "w", *flags)

    def remote_refs(self):
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=1) %(objectname)",
                         cwd=self.remote)
        return dict(map(str.split, lines.splitlines()))

    def assert_pushed(self, branch="writ/w"):
        self.assertEqual(self.remote_refs()[f"heads/{branch}"], self.git("rev-parse", "writ/w"))


class Everyday(ForgeTest):
    def test_a_worker_fetches_and_pushes_with_a_key_that_it_never_has(self):
        self.git("branch", "theirs", self.git("commit-tree", "-pmain", "-mTheirs", "main^{tree}",
                                              cwd=self.remote), cwd=self.remote)
        # Over 1 MiB, git sends a probe first. Long messages that are alike travel as deltas.
        output = self.quietly(
            "git fetch -q; git log -1 --format=%s origin/theirs; "
            "head -c 1500000 /dev/urandom > big; git add big; git commit -qm \"$(seq 300)\"; "
            "git commit --allow-empty -qm \"$(seq 301)\"; git push -q; "
            "echo more >> big; git commit -qam More; git push -q; env; git config --list")
        self.assertTrue(output.startswith("Theirs\n"), output)
        self.assertNotRegex(output, f"{KEY}|{PASSWORD}")
        self.assert_pushed()
        self.assert_sound(cwd=self.remote)
        self.assertNotIn(self.token, str([dict(each.headers) for each in self.forge.requests]))
        self.assertRegex(self.writ("audit", "--json").stdout, r'"ref": ?"refs/heads/writ/w"')

    def test_a_push_needs_the_branch_and_to_lose_commits_needs_force(self):
        self.run_line(f"{change('a', 'one')}; git push -q")
        before = self.remote_refs()
        attempts = {
            "origin HEAD:main": "denies branch:main", "origin HEAD:other": "branch:other",
            "origin HEAD:refs/tags/light": "only branches", "origin noted": "holds a tag",
            "origin :writ/w": "to delete writ/w", "origin HEAD:refs/notes/x": "only branches",
            "origin HEAD:other +HEAD:writ/w": "branch", "-f": "keeps the commits",
        }
        lines = "".join(f"git push {words} 2>&1 && echo pushed; echo ==; " for words in attempts)
        output = self.run_line(f"git commit -q --amend -m Two; git tag -am Tag noted; {lines}")
        for (words, cause), said in zip(attempts.items(), output.split("==")):
            self.assertRegex(said, f"(?s)remote: writ: .*{cause}.*refused by Writ", words)
        self.assertEqual(self.remote_refs(), before)

        self.run_line("git push -qf origin HEAD HEAD:other; git push -q origin HEAD:gone; "
                      "git push -q origin :gone; ! git push -q origin HEAD:refs/tags/light",
                      self.pusher("force:*", "branch:other", "branch:gone"))
        self.assert_pushed()
        self.assert_pushed("other")
        self.assertEqual(set(self.remote_refs()), {*before, "heads/other"})

    def test_a_branch_that_the_worker_made_is_published_when_it_is_pushed(self):
        write(self.repo / ".git/hooks/pre-push", '#!/bin/sh\ncut -d" " -f3; [ -z "$NO" ]', 0o755)
        report = self.scratch / "report.json"
        result = self.sh(self.pusher("branch:fix/*"), (
            f"set -e; git switch -qc fix/trial; {change('a', 'trial')}; "
            f"NO=1 git push -q && exit 1; git switch -qc fix/real writ/w; {change('a', 'one')}; "
            f"git push -q; git branch -qD fix/trial; {change('a', 'two')}"
        ), "--report", report)
        self.assertEqual(result.stdout, "refs/heads/fix/trial\nrefs/heads/fix/real\n")
        self.assertEqual(self.remote_refs()["heads/fix/real"], self.git("rev-parse", "fix/real~"))
        self.assertEqual(self.git("branch", "--list", "fix/trial"), "")
        [other] = json.loads(report.read_text())["publish"]["others"]
        self.assertEqual((other["branch"], len(other["commits"])), ("fix/real", 2))

    def test_the_secret_may_name_one_repository_that_was_cloned_over_ssh(self):
        self.writ("secret", "set", "forge", "--git", "--url", f"{self.forge.url}/app.git",
                  input=f"x-access-token:{KEY}")
        self.git("remote", "set-url", "origin", "git@127.0.0.1:app")
        self.run_line(f"{change('a', 'one')}; git push -q")
        self.assert_pushed()

        wrong = "wrong-key-0123456789"
        self.writ("secret", "set", "forge", "--git", "--url", self.forge.url, input=wrong)
        self.assertRegex(self.sh(self.token, "git fetch", status=128).stderr,
                         r"remote: no such key: Basic \*+\n")
        self.writ("policy", "add", "deny", "secret:forge")
        self.assertRegex(self.sh(self.token, "git fetch", status=128).stderr,
                         "(?s)remote: writ: .*denies secret:forge")


class EverydayOnCurrentGit(CurrentGit, Everyday):
    pass


class Requests(ForgeTest):
    """What a client other than git could send. Outside a run, no push waits for a publish."""

    def send(self, path, body=None, method="POST", secret="forge", **headers):
        connection = UnixConnection(self.writ_home / "writd.sock")
        self.addCleanup(connection.close)
        connection.request(method, f"/v1/broker/{secret}{path}", body, {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/x-git-receive-pack-request",
            **{name.replace("_", "-"): value for name, value in headers.items()}})
        return connection.getresponse().read().decode(errors="replace")

    def assert_stopped(self, cause, *arguments, **options):
        self.assertIn(cause, self.send(*arguments, **options), arguments[0])
        self.assertEqual(self.forge.requests, [])

    def git_bytes(self, *arguments, input=b""):
        return subprocess.run(["git", *arguments], input=input, env=self.env, cwd=self.repo,
                              capture_output=True, check=True).stdout

    def pack(self, *revisions):
        return self.git_bytes("pack-objects", "--revs", "--delta-base-offset", "--stdout",
                              input="\n".join([*revisions, ""]).encode())

    def test_no_unpublished_commit_rides_along(self):
        start = self.git("rev-parse", "main")
        self.commit({"private": "not pushed\n"})
        self.run_line("git commit --allow-empty -qm Own")
        own, private = self.git("rev-parse", "writ/w", "main").split()
        loose = self.git("commit-tree", "-p", own, "-m", "Loose", f"{own}^{{tree}}")
        mine, theirs, first = (self.git_bytes("cat-file", "commit", id)
                               for id in (own, private, start))
        base = entry(1, mine)
        distance = bytes([0x80 | (len(base) >> 7) - 1, len(base) & 127])
        hidden = entry(6, delta(mine, theirs), distance)
        thin = entry(7, delta(first, theirs), bytes.fromhex(start))
        head = commands((ZERO, own, "refs/heads/writ/w"))
        for cause, body in (
            (loose[:12], commands((ZERO, loose, "refs/heads/writ/w")) + pack_of()),
            (loose[:12], head + self.pack(loose, f"^{private}")),
            (private[:12], head + self.pack(own, f"^{start}")),
            (private[:12], head + pack_of(base, hidden)),
            ("could hide a commit", head + pack_of(base, thin)),
            ("damaged", head + pack_of(base) + pack_of(entry(1, theirs))),
            ("damaged", head + pack_of(base)[:-21]),
        ):
            self.assert_stopped(cause, PUSH, body)
        ours = self.token
        other = self.make_repo(self.home / "other")
        self.token = self.mint("stranger", "--worktree", "w", "--allow", "secret:forge", cwd=other)
        self.assert_stopped(own[:12], PUSH, head + pack_of(base))

        self.token = ours
        self.git("push", "-q", self.remote, "main")
        self.assertIn("ok refs/heads/writ/w", self.send(PUSH, head + pack_of(base)))
        self.assert_pushed()

    def test_no_request_follows_a_body_on_its_connection(self):
        """A remote that left the body unread could take it for a push, and the next key for its."""
        self.forge.answer = lambda it: it.reply(b"%d" % it.client_address[1])
        listing = "/app.git/info/refs?service=git-upload-pack", None, "GET"
        ports = [self.send(*call)
                 for call in (listing, ("/app.git/git-upload-pack", b"body"), listing)]
        self.assertEqual([port == ports[0] for port in ports], [True, True, False])

    def test_no_other_spelling_of_a_push_is_passed_on(self):
        self.token = self.pusher("branch:*")
        self.run_line(change("a", "one"))
        start, own = self.git("rev-parse", "main", "writ/w").split()
        pack = self.pack(own, "^main")
        allowed, to_main = (ZERO, own, "refs/heads/fix"), (start, own, "refs/heads/main")
        body = commands(to_main) + pack
        for path in (f"{PUSH}/", f"{PUSH}?x", "/app.git/git-receive%2dpack", f"{PUSH};x",
                     "/app.git/GIT-RECEIVE-PACK", f"{PUSH}/git-upload-pack",
                     f"{PUSH}%3f/git-upload-pack", "/app.git/info/refs?service=git-receive-pack",
                     "/app.git/info/lfs/objects/batch", "/api/v4/projects"):
            self.assert_stopped("carries only git's", path, body)
        for method in ("PUT", "GET", "PATCH"):
            self.assert_stopped("carries only git's", PUSH, body, method)
        self.assert_stopped("not a push", PUSH, gzip.compress(body), Content_Encoding="gzip")
        for cause, head in (
            ("denies branch:main", commands(to_main)),
            ("denies branch:main", commands(allowed, to_main)),
            ("denies branch:main", commands(to_main, wants="")),
            ("denies branch:main", commands(allowed, (start, own, "refs/heads/main\n"))),
            ("not a push", commands(allowed, (start, own, "refs/heads/main\0x"))),
            ("not a push", commands((start, own.upper(), "refs/heads/fix"))),
            ("not a push", commands((start, own, "refs/heads/fix refs/heads/main"))),
            ("damaged", commands(allowed) + commands(to_main)),
            ("signed push", commands(("push-cert",), to_main)),
            ("push options", commands(allowed, wants="side-band-64k report-status push-options")),
            ("at most 100", commands(*[allowed] * 101)),
            ("only branches", commands((start, own, "HEAD"))),
            *(("not a plain name", commands((ZERO, own, f"refs/heads/{name}")))
              for name in ("/main", "x/../main", "main/", "refs/heads/main", "HEAD", "main^", "")),
        ):
            self.assert_stopped(cause, PUSH, head + pack)

        self.token = self.pusher("branch:*", "secret:plain")
        self.writ("secret", "set", "plain", "--url", self.forge.url, "--scheme", "Basic",
                  input=PASSWORD)
        for path in (PUSH, "/app.git/Git-receive%252dpack"):
            self.assert_stopped("set with --git", path, body, secret="plain")

        reply = self.send(PUSH, commands(allowed) + pack, Content_Encoding="gzip", X_Other="1")
        self.assertIn("ok refs/heads/fix", reply)
        self.assertNotIn("X-Other", self.forge.requests[0].headers)
        self.assertEqual(self.remote_refs(), {"heads/main": start, "heads/fix": own})
