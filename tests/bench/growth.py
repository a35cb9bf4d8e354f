"""A check with a million tokens, 100,000 rules and a depth of 16, beside one with none of that."""
import contextlib
import itertools
import sqlite3

import peers
from bench import launch
from load import Writd, median, questions, show_load

ROUNDS = 3
TOKENS = 1000000
RULES = 100000
DEPTH = 16
ACTIVE_TOKENS = 1000
QUESTIONS = 60000
NET = "net:*.example.com:443"

# Minting them all would take minutes, so the newest token's row is copied under new ids.
COPY = """
WITH RECURSIVE copies(new_id) AS (
    SELECT lower(hex(randomblob(12)))
    UNION ALL SELECT lower(hex(randomblob(12))) FROM copies LIMIT ?)
INSERT INTO tokens (id, parent, actor, lineage, expires_at, owns_paths, digest, record)
SELECT new_id, parent, actor, replace(lineage, id, new_id), expires_at, owns_paths,
       lower(hex(randomblob(32))), replace(record, id, new_id)
FROM copies, (SELECT * FROM tokens ORDER BY number DESC LIMIT 1)
"""


def workload(writd, depth):
    parent = None
    for level in range(depth):
        parent = writd.mint(f"lead{level}", parent, worktree=None, allow=["delegate:*", NET])
    tokens = [writd.mint(f"w{i}", parent, allow=[NET]) for i in range(ACTIVE_TOKENS)]
    requests = list(zip(itertools.cycle(tokens), questions(QUESTIONS)))
    for token, question in requests[:3]:
        assert writd.call("POST", "/v1/check", question, token)["decision"] == "allow"
    return requests


def add_rules(writd):
    """Half are for every actor, and half for one of a thousand."""
    kinds = ("write", "vendor/part%d/**"), ("exec", "tool%d *"), ("net", "blocked%d.example.com")
    policy = writd.call("GET", "/v1/policy", None, writd.admin)
    policy["rules"] += [
        dict(
            effect="deny",
            actor="*" if i % 2 else f"w{i // 2 % 1000}",
            action=kinds[i % 3][0],
            resource=kinds[i % 3][1] % i,
        )
        for i in range(RULES - len(policy["rules"]))
    ]
    writd.call("PUT", "/v1/policy", policy, writd.admin)


def main():
    peers.go_offline()
    with Writd("large") as large:
        deep = workload(large, DEPTH)
        add_rules(large)
    with Writd("large") as large:
        before_mb = large.memory_mb("VmRSS")
    with contextlib.closing(sqlite3.connect("large/writ.db")) as database, database:
        database.execute("PRAGMA cache_size = -1000000")
        database.execute(COPY, [TOKENS - ACTIVE_TOKENS])
        database.execute("DELETE FROM feed WHERE position < (SELECT max(position) FROM feed)")

    with Writd("small") as small, Writd("large") as large:
        assert large.call("GET", "/v1/server", None, large.admin)["live_tokens"] >= TOKENS
        flat = workload(small, 0)
        rounds = [
            (small.load("/v1/check", flat), large.load("/v1/check", deep)) for _ in range(ROUNDS)
        ]
        usual, grown = map(median, zip(*rounds))
        show_load("check, root tokens", usual)
        show_load("the same, grown", grown, ("that", usual, 0.67))
        each = (large.memory_mb("VmRSS") - before_mb) * 1e6 / TOKENS
        print(
            f"a restart takes {large.start_s:.1f} s; a token takes {each:.0f} bytes, "
            f"and all else {before_mb:.0f} MB"
        )


if __name__ == "__main__":
    launch(main)
