"""Control groups for the caller of a run, as systemd lays them out, with cgroup v1 or v2."""
import contextlib
import os
import tempfile
from pathlib import Path

CONTROLLERS = "memory", "pids", "cpu"
LENT_V1 = os.environ.get("WRIT_TEST_CGROUPS", "").split()
IS_V2 = os.path.exists("/sys/fs/cgroup/cgroup.controllers")
OWN_V2 = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().rpartition(":")[2].strip())
AVAILABLE = (
    os.access(OWN_V2.parent / "cgroup.procs", os.W_OK)
    and set(CONTROLLERS) <= set((OWN_V2.parent / "cgroup.controllers").read_text().split())
    if IS_V2
    else bool(LENT_V1)
)


def remove_tree(top):
    for group, _, _ in os.walk(top, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(group)


def pass_on(group, controllers):
    (group / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))


class Caller:
    """A command after `prefix` starts in the groups `own`, and may use the delegated controllers.

    Its runs get their groups in `parents`. Both have an entry for each controller.
    """

    def __init__(self, test, delegated=CONTROLLERS):
        if not AVAILABLE:
            test.skipTest("this needs root with cgroup v1, or a user's systemd with cgroup v2")
        self.test = test
        if IS_V2:
            pass_on(OWN_V2.parent, CONTROLLERS)
            manager = self.make_in(OWN_V2.parent)
            pass_on(manager, delegated)
            own = manager / "apps/terminal"
            own.mkdir(parents=True)
            pass_on(own.parent, set(delegated) - {"cpu"})
            self.own = dict.fromkeys(CONTROLLERS, own)
            self.parents = dict.fromkeys(CONTROLLERS, own.parent)
        else:
            lent = {Path(group).parts[4]: group for group in LENT_V1}
            self.own = self.parents = {name: self.make_in(lent[name]) for name in delegated}
        joins = "".join(f"echo $$ > {group}/cgroup.procs && " for group in set(self.own.values()))
        self.prefix = "sh", "-c", joins + 'exec "$@"', "sh"

    def make_in(self, parent):
        group = Path(tempfile.mkdtemp(prefix="writ-tests-", dir=parent))
        self.test.addCleanup(remove_tree, group)
        return group

    def group_of(self, run, controller):
        """The one that has the token's limit."""
        return self.parents[controller] / f"writ-run-{run}" / ("command" if IS_V2 else "")
