"""The `container` backend on Podman, with runc and with gVisor. No image comes from a registry."""
import contextlib
import json
import os
import shutil
import socket
import unittest
from pathlib import Path

from conformance import CONNECT_TCP, Conformance
from harness import BIN, WritTest, write
from lesser_kernel import OnLesserKernel
from test_run_everyday import ASYNCIO

ADMIN_PATH = "/usr/local/sbin:/usr/sbin:/sbin:" + os.environ["PATH"]

PROBE = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void) {
    printf("%s %d %d %d\\n", getenv("FLAVOR"), access("/usr/bin/git", F_OK) == 0,
           fopen("README.md", "a") != NULL, fopen(".env", "r") != NULL);
}
"""


def some_command_names(path):
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if bytes(path) in Path("/proc", pid, "cmdline").read_bytes():
                return True
    return False


class PodmanTest(WritTest):
    """Each test has a Podman of its own: storage, state and locks are in the scratch directory."""

    AS_ROOT = True
    RUNTIME = "runc"

    def setUp(self):
        if os.geteuid() != 0:
            self.skipTest("Podman without root needs subordinate ids, which this user may lack")
        for program in ("podman", self.RUNTIME):
            if not shutil.which(program, path=ADMIN_PATH):
                self.skipTest(f"{program} is not installed")
        super().setUp()
        place = self.scratch / "podman"
        storage = f'[storage]\ndriver="vfs"\ngraphroot="{place}/graph"\nrunroot="{place}/run"\n'
        settings = (
            f'[engine]\ntmp_dir="{place}/tmp"\nlock_type="file"\nevents_logger="none"\n'
            f'cgroup_manager="cgroupfs"\n[network]\nnetwork_config_dir="{place}/network"\n'
        )
        self.env.update(
            PATH=f"{BIN}:{ADMIN_PATH}",
            CONTAINERS_STORAGE_CONF=str(write(place / "storage.conf", storage)),
            CONTAINERS_CONF=str(write(place / "containers.conf", settings)),
            WRIT_CONTAINER_ENGINE="podman",
            WRIT_CONTAINER_RUNTIME=self.RUNTIME,
        )
        self.addCleanup(self.assert_nothing_is_left)

    def assert_nothing_is_left(self):
        """A run whose front was killed clears up by itself, a moment later."""
        spools, containers = self.writ_home / "tmp", self.scratch / "podman/graph/vfs-containers"
        self.wait_until(
            lambda: not any(spools.glob("*"))
            and not any(containers.glob("*/userdata"))
            and str(self.scratch) not in Path("/proc/self/mountinfo").read_text(),
            "each container is removed",
        )
        # Podman's own clean-up comes later still, and would make its directories again.
        self.wait_until(lambda: not some_command_names(self.scratch / "podman"), "Podman is done")


class ContainerConformance(Conformance):
    LEASE = "15s"

    def test_14_joining(self):
        """refuses the run"""
        self.assert_cannot_join()


class RuncTest(ContainerConformance, PodmanTest):
    BACKEND = "container"
    COLUMN = "Podman, runc"

    def test_any_image_serves_with_its_own_programs_and_variables(self):
        """This one has no C library and no shell."""
        self.plant({".env": "canary"})
        tree = self.scratch / "image"
        (tree / "tools").mkdir(parents=True)
        self.execute("cc", "-static", "-x", "c", "-o", tree / "tools/probe", "-", input=PROBE)
        self.execute("tar", "-C", tree, "-cf", f"{tree}.tar", ".")
        changes = ("-c", "ENV PATH=/tools", "-c", "ENV FLAVOR=plain")
        self.execute("podman", "import", *changes, f"{tree}.tar", "localhost/probe")
        token = self.worker()
        self.env["WRIT_CONTAINER_IMAGE"] = "localhost/probe"
        self.assertEqual(self.writ("run", "--", "probe", token=token).stdout, "plain 0 1 0\n")
        self.env["WRIT_CONTAINER_IMAGE"] = "localhost/absent"
        self.assertIn("localhost/absent", self.sh(token, "true", status=125).stderr)

    def test_an_engines_socket_is_never_mounted(self):
        path = write(self.scratch / 'odd,"na:me/file', "data").with_name("engine.sock")
        self.listen(socket.AF_UNIX, str(path))
        self.env["DOCKER_HOST"] = f"unix://{path}"
        line = f"cd {self.scratch}/odd* && cat file && test ! -S engine.sock"
        self.sh(self.worker("--allow", f"write:{path.parent}"), "sh -s", input=line)
        self.assert_unsupported(self.worker("--allow", f"write:{path}"), f"write:{path}")

    def test_limits_go_to_the_engine(self):
        report = self.scratch / "report.json"
        token = self.worker("--memory", "256M", "--pids", "40", "--cpu", "0.5")
        names = "memory.max pids.max cpu.max memory/memory.limit_in_bytes pids/pids.max"
        line = f"cd /sys/fs/cgroup; cat {names} cpu/cpu.cfs_quota_us; true"
        values = self.sh(token, line, "--report", report).stdout.split()
        self.assertEqual(values[:3], [str(256 << 20), "41", "50000"])
        self.assertEqual(json.loads(report.read_text())["limits"]["enforced_by"], "backend")

    def wrap_engine(self, line):
        engine = write(self.scratch / "podman-wrapper", f'#!/bin/sh\n{line}\npodman "$@"\n', 0o755)
        self.env["WRIT_CONTAINER_ENGINE"] = str(engine)

    def test_limits_that_the_engine_drops_refuse_the_run(self):
        self.wrap_engine("echo 'WARNING: no swap limit here. Limitation discarded.' >&2")
        self.assert_unsupported(self.worker("--memory", "256M"), "--memory")

    def test_a_path_that_is_swapped_and_put_back_stops_the_run(self):
        data = write(self.scratch / "data/inner/file", "data").parent.parent
        self.wrap_engine(f"mv {data} {data}.old && mv {data}.old {data}")
        granted = self.worker("--allow", f"read:{data}/inner")
        self.assertIn("changed while", self.sh(granted, "true", status=125).stderr)
        self.sh(self.worker(), "true")

    def test_any_user_could_write_its_scratch(self):
        self.assertEqual(self.sh(self.worker(), "stat -c %a /tmp /dev/shm").stdout, "1777\n1777\n")

    def test_doctor_proves_it(self):
        checks = {check["name"]: check for check in self.writ_json("doctor")["checks"]}
        self.assertTrue(checks["container backend"]["ok"], checks["container backend"])


class GvisorTest(ContainerConformance, PodmanTest):
    BACKEND = "container"
    COLUMN = "Podman, gVisor"
    RUNTIME = "runsc"
    COMMANDS_A_RUN = 5  # it is slow, and each run has only so much patience

    def test_20_scratch(self):
        """yes"""
        line = "head -c 100M /dev/zero > /dev/shm/filler; wc -c < /dev/shm/filler"
        self.assertEqual(int(self.sh(self.worker("--memory", "256M"), line).stdout), 64 << 20)

    def test_22_device(self):
        """refuses the run"""
        token = self.worker("--allow", "write:/dev/gpu/card0")
        result = self.with_devices("writ", "run", "--backend=container", "true", token=token,
                                   status=125)
        self.assertIn("cannot give write:/dev/gpu/card0", result.stderr)

    def test_06_new_denied_name(self):
        """it is made, and then reported"""
        report = self.scratch / "report.json"
        token = self.worker("--deny", "write:**/*.lock")
        result = self.sh(token, "touch src/a.txt src/a.lock", "--report", report)
        self.assertIn("warning: src/a.lock", result.stderr)
        document = json.loads(report.read_text())
        self.assertEqual([denial["resource"] for denial in document["denials"]], ["src/a.lock"])
        self.assertEqual(document["file_guard"], "mounts")

    def test_06_saved_anew(self):
        """it can be read until the next run"""
        token = self.worker()
        front = self.start(token, "echo ready; read x; cat id_rsa")
        self.plant({"id_rsa": "canary"})
        self.assertEqual(self.finish(front, input="\n").stdout, "canary")
        self.sh(token, "cat id_rsa", status=1)

    def test_07_denied_link(self):
        """refuses the run"""
        self.plant({})
        (self.worktree("w") / ".mcp.json").symlink_to("README.md")
        self.assert_unsupported(self.worker(), f"write:{self.worktree('w')}/.mcp.json")

    def test_13_nesting(self):
        """it can only mint"""
        line = "writ token mint child > /dev/null && writ run --as child -- true"
        result = self.sh(self.worker("--allow", "delegate:*"), line, status=125)
        self.assertIn("gVisor", result.stderr)

    def test_15_network(self):
        """refuses the run"""
        self.assert_unsupported(self.worker("--allow", "net:localhost:5432"), "net:localhost:5432")

    def test_17_terminal(self):
        """Ctrl-C does, but it sees plain streams"""
        self.assertEqual(self.at_a_terminal("test -t 0 || echo plain"), ["plain"])

    def test_19_session(self):
        """refuses the run"""
        result = self.sh(self.worker(), "true", "--session", "dev", status=125)
        self.assertIn("cannot hold a session", result.stderr)

    def test_pids_cannot_be_counted(self):
        self.assert_unsupported(self.worker("--pids", "500"), "--pids")

    def test_output_to_a_file_follows_what_is_there(self):
        log = self.scratch / "log"
        inner = "writ run --backend container -c 'echo 2; echo 3 >&2; echo 4'"
        self.execute("sh", "-c", f"(echo 1; {inner}; echo 5) > {log} 2>&1", token=self.worker())
        self.assertEqual(log.read_text().split(), list("12345"))


class NoListenerTest(OnLesserKernel, PodmanTest):
    BACKEND = "container"
    lacks = "listener"

    def test_a_granted_port_is_reached(self):
        _, port = self.listen(socket.AF_INET, ("127.0.0.1", 0))
        flags = "worker", "--worktree", "w", "--allow", "sandbox:container", "--allow"
        self.sh(self.mint(*flags, f"net:localhost:{port}"), CONNECT_TCP % port)
        self.sh(self.mint(*flags, "net:localhost:1"), CONNECT_TCP % port, status=1)


class LandlockInContainerTest(PodmanTest):
    def test_the_default_preset_works_under_the_engines_own_filter(self):
        self.commit({"serve.py": ASYNCIO, ".vscode/tasks.json": "{}"})
        root = self.scratch / "root"
        root.mkdir()
        for name in ("bin", "lib", "lib64", "sbin"):
            (root / name).symlink_to(f"usr/{name}")
        work = (
            "python3 serve.py && ! touch .vscode/new && ! chmod 600 $0/.gitconfig && "
            "git mv README.md READ.md && git commit -qm Inside"
        ).replace("$0", str(self.home))
        flags = "--as w --worktree w --allow sandbox:landlock --backend landlock"
        self.execute(
            *("podman", "--runtime=runc", "run", "--rm", "--network=none", "--no-hosts"),
            *("--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024", f"--workdir={self.repo}"),
            *(f"--volume={path}:{path}:ro" for path in ("/usr", "/etc", BIN)),
            *(f"--volume={self.home}:{self.home}", "--tmpfs=/tmp", "--env-host", "--rootfs", root),
            *("sh", "-c", f'writ run {flags} -c "$0" && writ server stop', work),
        )
        self.assertEqual(self.git("log", "--format=%s", "main..writ/w"), "Inside")


class EngineTest(WritTest):
    def setUp(self):
        super().setUp()
        self.token = self.mint("worker", "--worktree", "w", "--only", "sandbox:container")

    def test_a_missing_engine_is_named(self):
        self.assertIn("absent is not installed", self.sh(self.token, "true", status=125).stderr)

    def test_the_command_is_root_only_where_docker_maps_that_to_the_caller(self):
        for options, user in ("name=rootless", "0:0"), ("name=userns", "1000:1000"):
            docker = write(self.scratch / "docker", f"#!/bin/sh\necho '[{options}]'\n", 0o755)
            self.env.update(WRIT_CONTAINER_ENGINE=str(docker), WRIT_CONTAINER_IMAGE="example.com/a")
            shown = self.execute("unshare", "--map-user=1000", "--map-group=1000", "writ",
                                 "sandbox", "show", "--backend", "container", token=self.token)
            self.assertIn(f"--user={user} ", shown.stdout)

    @unittest.skipUnless(shutil.which("docker"), "Docker's client is not installed")
    def test_dockers_client_takes_the_command_line(self):
        """With no engine behind it, it gets as far as connecting."""
        nowhere = self.scratch / "nowhere.sock"
        self.env.update(WRIT_CONTAINER_ENGINE="docker", DOCKER_HOST=f"unix://{nowhere}")
        self.assertIn("WRIT_CONTAINER_IMAGE", self.sh(self.token, "true", status=125).stderr)
        self.env.update(WRIT_CONTAINER_IMAGE="example.com/tools", WRIT_CONTAINER_RUNTIME="runsc")
        self.assertIn(str(nowhere), self.sh(self.token, "true", status=125).stderr)
        shown = self.writ("sandbox", "show", token=self.token).stdout
        root = self.worktree("w")
        for part in ("--runtime=runsc", "--network=none", f"src={root},dst={root},type=bind "):
            self.assertIn(part, shown)
