"""Commands that work against Writ's own machinery: its guard, its launch and its supervisor."""
import os
import signal

from harness import WritTest, write
from processes import children

WAIT = "echo ready; read x"


class DeniedLinksTest(WritTest):
    def setUp(self):
        super().setUp()
        self.token = self.mint("worker")

    def test_a_directory_that_a_run_has_closed_is_opened_again(self):
        for mode in ("0", "300", "600"):
            with self.subTest(mode):
                self.sh(self.token, f"mkdir -p a/b; echo text > a/b/file; chmod {mode} a/b a")
                self.assertEqual(self.sh(self.token, "cat a/b/file").stdout, "text\n")
                self.sh(self.token, "chmod -R u+w a; rm -r a")

    def test_a_directory_that_the_user_closed_is_left_alone(self):
        secret = write(self.repo / "closed/.env", "canary")
        secret.parent.chmod(0o100)
        self.assertEqual(self.sh(self.token, "true").stderr, "")
        self.assertEqual(secret.parent.stat().st_mode & 0o777, 0o100)
        self.assertEqual(secret.read_text(), "canary")

    def test_a_run_cannot_uncover_the_target_of_a_denied_link(self):
        write(self.repo / "settings", "canary")
        (self.repo / "app").mkdir()
        (self.repo / "app/.env").symlink_to("../settings")
        for line in ("chmod 600 app", "chmod 0 .", "rm app/.env", "mv app/.env x", "mv app x"):
            self.sh(self.token, line, status=1)
            self.sh(self.token, "cat settings", status=1)

    def test_every_link_between_a_denied_link_and_its_target_is_held(self):
        write(self.repo / "settings", "{}")
        (self.repo / "middle").symlink_to("settings")
        (self.repo / ".mcp.json").symlink_to(f"../{self.repo.name}/middle")
        self.sh(self.token, "rm middle", status=1)

    def test_a_runs_own_secret_names_cost_no_mounts(self):
        fill = "[open(f'many/.env.{n}.local', 'w').write('x') for n in range(9)]"
        self.sh(self.token, f'mkdir many; python3 -c "{fill}"')
        self.assertNotIn("many", self.writ("sandbox", "show", token=self.token).stdout)

    def test_a_new_link_does_not_condemn_its_target_when_the_rights_change(self):
        line = f"ln -s src .env; {WAIT}; git commit -q --allow-empty -m Done; read x"
        front = self.start(self.mint("other", "--worktree", "w"), line)
        self.add_rules({"effect": "deny", "actor": "*", "action": "write", "resource": "later"})
        print(file=front.stdin, flush=True)
        self.wait_until(
            lambda: self.git("log", "-1", "--format=%s", "writ/w") == "Done", "it publishes"
        )
        self.finish(front, input="\n")
        self.sh(self.token, "cat src/api/api.c", "--worktree", "w")


# Swaps the directory of the private home that holds the worktree's mount point with a decoy.
SWAP = """
import ctypes, os
os.chdir(os.environ["HOME"])
os.makedirs("decoy/project")
print("ready", flush=True)
swap = ctypes.CDLL(None).renameat2
while True:
    swap(-100, b"code", -100, b"decoy", 2)
"""


class LaunchTest(WritTest):
    def test_a_live_run_cannot_move_the_mounts_of_one_that_is_starting(self):
        self.repo = self.home / "code/project"
        for number in range(1000):
            write(self.repo / f"{number}/.env", "canary")
        write(self.repo / "swap.py", SWAP)
        token = self.mint("worker")
        self.sh(token, "test -e 0/.env")
        self.start(token, "python3 swap.py")
        for _ in range(15):
            result = self.sh(token, "cat */.env ~/*/project/*/.env", status=None)
            self.assertNotIn("canary", result.stdout)

    def test_a_worktree_that_is_made_during_the_run_stays_hidden(self):
        for action in ("read", "write"):
            self.repo = self.make_repo(self.home / action / "project")
            write(self.repo.parent / "note", "note")
            token = self.mint("worker", "--allow", f"{action}:~/{action}")
            front = self.start(token, f"{WAIT}; cat ../note ../project.worktrees/s/README.md")
            self.writ("run", "--as", "sibling", "--worktree", "s", "--", "true")
            self.assertEqual(self.finish(front, 1, "\n").stdout, "note")

    def test_a_team_name_is_never_a_path(self):
        for name in ("..", "../../writ", "."):
            minted = self.writ("token", "mint", "w", "--allow", f"team:{name}", status=None)
            if minted.returncode == 0:
                self.sh(minted.stdout.strip(), 'test -z "$WRIT_TEAM_DIR"')


class SeedTest(WritTest):
    def test_a_seed_never_uncovers_what_it_would_replace(self):
        write(self.home / ".ssh/key", "canary")
        token = self.mint("worker", "--allow", "write:~/**")
        for name, secret in ((".ssh", "key"), (".local", "state/writ/admin.token")):
            os.mkfifo(self.repo / name)
            result = self.sh(token, f"cat ~/{name}/{secret}", "--home-seed", name, status=None)
            self.assertEqual(result.stdout, "")

    def test_a_seed_cannot_take_the_place_of_the_repository(self):
        write(self.repo / "project/file", "")
        result = self.sh(self.mint("worker"), "true", "--home-seed", "project", status=125)
        self.assertIn("the repository", result.stderr)

    def test_the_hosts_proc_and_dev_are_never_seeded(self):
        token = self.mint("worker", "--allow", "read:/**")
        for path in ("/proc/self/status", "/dev/null"):
            self.sh(token, "true", "--home-seed", path, status=126)
        self.sh(token, "cat ~/passwd", "--home-seed", "/etc/passwd")

    def test_a_refusal_tells_nothing_about_the_path(self):
        write(self.scratch / "canary", "")
        (self.scratch / "link").symlink_to("canary")
        token = self.mint("worker")
        for name in ("link", "missing"):
            result = self.sh(token, "true", "--home-seed", self.scratch / name, status=126)
            self.assertNotIn("canary", result.stderr)


# In place of the inner `writ run`: orders a run, and then misbehaves.
FRONT = """
import json, socket, struct, sys, threading
order = {"type": "order", "token": open("child.jwt").read(), "shell": "sleep 600", "worktree": "."}
body = json.dumps(order).encode()
channel = socket.socket(socket.AF_UNIX)
channel.connect("/run/writ/executor.sock")
socket.send_fds(channel, [struct.pack("I", len(body)) + body], [0, 1, 2])
assert b"started" in channel.recv(4096)
%s
print("ready", flush=True)
sys.stdin.read()
"""

HALF_A_MESSAGE = 'channel.send(b"x")'

# Hands over sockets whose last close waits until their unread data has gone.
LINGERING_SOCKETS = """
listener = socket.create_server(("127.0.0.1", 0))
empty = struct.pack("I", 2) + b"{}"
for _ in range(5):
    full = socket.create_connection(listener.getsockname())
    full.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
    full.send(bytes(1 << 24), socket.MSG_DONTWAIT)
    channel.send(empty * 2000)
    socket.send_fds(channel, [empty], [full.fileno()])
    threading.Thread(target=full.close, daemon=True).start()
"""

# Stops and continues itself until nothing more can be said about it, and then counts.
STOP_AND_GO = """
import os, signal, time
parent = os.getpid()
if os.fork() == 0:
    os.setpgid(0, 0)
    open("started", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    for _ in range(600):
        for number in (signal.SIGSTOP, signal.SIGCONT):
            os.kill(parent, number)
            time.sleep(0.001)
time.sleep(600)
"""


class StallTest(WritTest):
    def revoke_despite(self, mischief):
        lead = self.mint("lead", "--allow", "delegate:*")
        write(self.repo / "child.jwt", self.mint("child", token=lead))
        write(self.repo / "front.py", FRONT % mischief)
        front = self.start(lead, "python3 front.py")
        revoked = self.writ_json("token", "revoke", "--actor", "child")
        self.assertEqual(revoked["runs_unanswered"], [])
        self.finish(front)

    def test_half_a_message_does_not_hold_up_revocation(self):
        self.revoke_despite(HALF_A_MESSAGE)

    def test_a_lingering_socket_does_not_hold_up_revocation(self):
        self.revoke_despite(LINGERING_SOCKETS)

    def test_a_command_cannot_keep_its_first_process_from_the_deadline(self):
        write(self.repo / "stop.py", STOP_AND_GO)
        master, slave = os.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)
        command = ("writ", "run", "--timeout", "4s", "--", "python3", "stop.py")
        front = self.spawn(*command, token=self.mint("worker"), stderr=slave)
        self.wait_until((self.repo / "started").exists, "the command starts")
        (supervisor,) = children(front.pid)
        (init,) = (pid for pid in children(supervisor) if children(pid))
        os.kill(supervisor, signal.SIGSTOP)
        self.addCleanup(os.kill, supervisor, signal.SIGKILL)
        write(self.repo / "go", "")
        self.wait_until(lambda: not children(init), "the tree is dead")
