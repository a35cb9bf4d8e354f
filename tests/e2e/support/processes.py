"""Finding the processes below one that a test started."""
import contextlib
import os
import select
from pathlib import Path


def stat_fields(pid):
    """State, parent and so on; None once the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None


def children(pid):
    return [
        int(name)
        for name in os.listdir("/proc")
        if name.isdigit() and (fields := stat_fields(name)) and int(fields[1]) == pid
    ]


def descendants(pid):
    return [found for child in children(pid) for found in [child, *descendants(child)]]


def pids_with(command):
    """The processes whose words are exactly those of `command`."""
    wanted = "".join(f"{word}\0" for word in command.split()).encode()
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{name}/cmdline").read_bytes() == wanted:
                found.append(int(name))
    return found


class Tree:
    """The command of a live `writ run`, with all that it has started."""

    def __init__(self, test, front):
        (self.supervisor,) = children(front.pid)
        (self.init,) = (
            pid
            for pid in descendants(self.supervisor)
            if Path(f"/proc/{pid}/comm").read_text() == "sandbox-init\n"
        )
        self.pids = descendants(self.init)
        self.handles = [os.pidfd_open(pid) for pid in self.pids]
        test.assertTrue(self.pids)
        for handle in self.handles:
            test.addCleanup(os.close, handle)

    def alive(self):
        return len(self.handles) - len(select.select(self.handles, [], [], 0)[0])

    def stopped(self):
        return all((fields := stat_fields(pid)) and fields[0] == "T" for pid in self.pids)
