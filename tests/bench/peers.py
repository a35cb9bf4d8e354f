"""Other people's programs that Writ is compared with. They are installed when first asked for."""
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from pathlib import Path

# Taken before a benchmark clears it: the installers may need the caller's proxy and settings.
CALLER = dict(os.environ)
STORE = Path(CALLER.get("WRIT_BENCH_PEERS", f"/var/tmp/writ-peers-{os.getuid()}"))

NPM = "npm install --ignore-scripts --no-audit --no-fund --loglevel=error --prefix".split()
CONDA = "micromamba create -y -q --override-channels -c conda-forge -p".split()

# For each peer: its installer, its package, and its program. Codex's is the native one, so that
# the start of Node, which only launches it, is not counted against it.
PEERS = {
    "codex": (NPM, "@openai/codex@0.177.3", "node_modules/@openai/*/vendor/*/bin/codex"),
    "srt": (NPM, "@anthropic-ai/sandbox-runtime@0.0.84", "node_modules/.bin/srt"),
    "opa": (CONDA, "opa", "bin/opa"),
    "vault": (CONDA, "vault", "bin/vault"),
    "git": (CONDA, "git", "bin/git"),
}

CLONE_NEWUSER, CLONE_NEWNET = 0x10000000, 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def install(name):
    installer, package, _ = PEERS[name]
    print(f"Installing {package} in {STORE / name}", flush=True)
    subprocess.run([*installer, STORE / name, package], env=CALLER, check=True,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def find(name):
    """Gives the path of a peer's program, or says that it is skipped and gives None."""
    pattern = f"{name}/{PEERS[name][2]}"
    try:
        STORE.mkdir(exist_ok=True)
        if STORE.lstat().st_uid != os.getuid():
            raise OSError(f"{STORE} belongs to another user; set WRIT_BENCH_PEERS")
        if not any(STORE.glob(pattern)):
            install(name)
        for program in STORE.glob(pattern):
            return str(program)
        raise OSError(f"its package has no {PEERS[name][2]}")
    except (OSError, subprocess.CalledProcessError) as problem:
        print(f"{name}: skipped, as it cannot be installed: {problem}")
        return None


def go_offline():
    """Leaves this process and its later children only a loopback, so that no peer can call out.

    Call it after each `find`, and before starting a thread or a server.
    """
    uid, gid = os.getuid(), os.getgid()
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET | (CLONE_NEWUSER if uid else 0)):
        raise OSError(ctypes.get_errno(), "cannot make a network namespace for the peers")
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
