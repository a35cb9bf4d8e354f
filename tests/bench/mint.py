"""Durable mints, beside Vault's on Raft."""
import json
from pathlib import Path

import peers
from bench import launch
from load import Server, Writd, free_port, median, show_load, worker

ROUNDS = 3


def measure_vault(program):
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
        load = median([vault.load("/v1/auth/token/create", [request]) for _ in range(ROUNDS)])
        show_load(f"Vault's token/create on Raft, in {vault.memory_mb():.0f} MB", load)
        return load


def main():
    program = peers.find("vault")
    peers.go_offline()
    theirs = program and measure_vault(program)
    with Writd() as writd:
        lead = writd.mint("lead", worktree=None, allow=["delegate:*"])
        requests = [(lead, worker(f"w{i}")) for i in range(1000)]
        ours = median([writd.load("/v1/tokens", requests) for _ in range(ROUNDS)])
        show_load("a child token, durable and audited", ours, ("Vault", theirs))


if __name__ == "__main__":
    launch(main)
