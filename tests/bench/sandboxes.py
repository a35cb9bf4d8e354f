"""Times commands in turns, and gives the commands that run `true` in each sandbox."""
import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import peers
from bench import GIT, bearing, output, show

WRIT = "writ run -- true".split()
BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true".split()

# The kernel tears a sandbox down after its command has returned. The next must not pay for that.
SETTLE_S = 0.02

# Prints the microseconds that a line takes, the second time, and so without the run's start.
STOPWATCH = ('eval "$1" >/dev/null; from=$EPOCHREALTIME; eval "$1" >/dev/null || exit;'
             " echo $((${EPOCHREALTIME/./} - ${from/./}))")

CODEX_SETTINGS = """
sandbox_mode = "workspace-write"
check_for_update_on_startup = false
[analytics]
enabled = false
"""
SRT_SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
}


def spawn_ms(command, env, stdin=os.devnull):
    """Without `subprocess`, whose own time would bring every ratio closer to one."""
    program = shutil.which(command[0])
    streams = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0),
               (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    started = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(program, command, env, file_actions=streams), 0)
    elapsed_ms = (time.perf_counter() - started) * 1000
    assert status == 0, command
    return elapsed_ms


def in_turns(rounds, commands, env, stdin=os.devnull):
    """Gives each command's milliseconds, after a round that warms the caches."""
    samples = [[] for _ in commands]
    for _ in range(1 + rounds):
        for command, own in zip(commands, samples):
            time.sleep(SETTLE_S)
            own.append(spawn_ms(command, env, stdin))
    return [own[1:] for own in samples]


def measure_work(worker, name, line, rounds):
    timed = ["bash", "-c", STOPWATCH, "bash", line]
    turns = [[int(output(*prefix, *timed, env=worker)) / 1000
              for prefix in ([], ["writ", "run", "--"])] for _ in range(rounds)]
    outside, inside = zip(*turns)
    show(f"{name}, outside", outside)
    show("the same inside a run", inside, outside)
    low, _, high = statistics.quantiles(within / without for without, within in turns)
    print(f"half of the turns lie between {low:.2f}x and {high:.2f}x")


def enter_worktree():
    """Changes to a new linked worktree, and gives the variables of a token for it."""
    worker = bearing(output("writ", "token", "mint", "worker", "--worktree", "w"))
    os.chdir(output("writ", "run", "--", "pwd", env=worker))
    return worker


def commit_all():
    output(*GIT, "add", ".")
    output(*GIT, "-c", "gc.auto=0", "commit", "-q", "-m", "Fill")


def find_others(*names):
    """Gives the commands of the peers that work here, and goes offline."""
    programs = {name: peers.find(name) for name in names}
    peers.go_offline()
    (Path.home() / ".codex").mkdir()
    (Path.home() / ".codex/config.toml").write_text(CODEX_SETTINGS)
    (Path.home() / ".srt-settings.json").write_text(json.dumps(SRT_SETTINGS))
    arguments = {"codex": ["sandbox", "--", "true"], "srt": ["true"]}
    commands = {name: [path, *arguments[name]] for name, path in programs.items() if path}
    return {name: command for name, command in commands.items() if works(name, command)}


def works(name, command):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode != 0:
        print(f"{name}: skipped, as it fails here: {result.stderr.strip()[-300:]}")
    return result.returncode == 0
