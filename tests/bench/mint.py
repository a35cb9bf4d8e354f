"""Durable mints, beside Vault's on Raft."""
import contextlib
import json
from pathlib import Path

import peers
from bench import launch
from load import Server, Writd, free_port, median, show_load, worker

ROUNDS = 3
DEPTHS = 1, 15
ACTORS = 30000  # more than one turn reaches
TIMES_VAULT = 12


@contextlib.contextmanager
def start_vault(program):
    """Gives the server, and a request for a token."""
    port = free_port()
    Path("raft").mkdir()
    Path("vault.json").write_text(
        json.dumps(
            {
                "storage": {"raft": {"path": "raft"}},
                "listener": {"tcp": {"address": f"127.0.0.1:{port}", "tls_disable": True}},
                "api_addr": f"http://127.0.0.1:{port}",
                "cluster_addr": f"http://127.0.0.1:{free_port()}",
                "disable_mlock": True,
            }
        )
    )
    with Server(port, program, "server", "-config", "vault.json") as vault:
        keys = vault.call("PUT", "/v1/sys/init", {"secret_shares": 1, "secret_threshold": 1})
        vault.call("PUT", "/v1/sys/unseal", {"key": keys["keys"][0]})
        request = keys["root_token"], {"policies": ["default"], "ttl": "1h"}
        vault.retry(lambda: vault.call("POST", "/v1/auth/token/create", *reversed(request)))
        yield vault, request


def lead_at(writd, depth):
    """A token whose children have `depth` ancestors."""
    lead = None
    for level in range(depth):
        lead = writd.mint(f"lead{level}", lead, worktree=None, allow=["delegate:*"])
    return lead


def mint_children(writd, lead, turn):
    return writd.load("/v1/tokens", [(lead, worker(f"w{turn}-{i}")) for i in range(ACTORS)])


def main():
    program = peers.find("vault")
    peers.go_offline()
    with contextlib.ExitStack() as stack:
        vault, request = stack.enter_context(start_vault(program)) if program else (None, None)
        servers = [stack.enter_context(Writd(f"depth{depth}")) for depth in DEPTHS]
        leads = [lead_at(writd, depth) for writd, depth in zip(servers, DEPTHS)]
        rounds = [
            (
                vault and vault.load("/v1/auth/token/create", [request]),
                *(mint_children(writd, lead, turn) for writd, lead in zip(servers, leads)),
            )
            for turn in range(ROUNDS)
        ]
        theirs, *ours = (side[0] and median(side) for side in zip(*rounds))
        if vault:
            show_load(f"Vault's token/create on Raft, in {vault.memory_mb():.0f} MB", theirs)
        for depth, load in zip(DEPTHS, ours):
            show_load(f"a mint for a new actor, at depth {depth}", load,
                      ("Vault", theirs, TIMES_VAULT))


if __name__ == "__main__":
    launch(main)
