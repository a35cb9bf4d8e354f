"""A run under 100,000 rules, beside one under the default policy. Each has a server of its own."""
import json
import os
import random
import time
from pathlib import Path

from bench import bearing, output, project, show
from sandboxes import SETTLE_S, WRIT, spawn_ms
from scale_cli import saved
from scale_inputs import deny

ROUNDS = 30
RULES = 100000
KINDS = [("write", "vendor/part%d/**"), ("exec", "tool%d *"), ("net", "host%d.example.com"),
         ("read", "customers/c%d/*.csv"), ("net", "*.ads%d.example.com"), ("read", "/srv/app%d")]


def mixed(number, actor):
    action, pattern = KINDS[number % len(KINDS)]
    return deny(action, pattern % number, actor)


SHAPES = {
    "five for each actor": lambda n: mixed(n, f"worker{n // 5}"),
    "all for one actor": lambda n: mixed(n, "worker7"),
    "all starting with **": lambda n: deny("write", f"**/secret{n}.pem"),
}
COMMANDS = {"true": WRIT, "a write": "writ run -- mktemp file.XXXXXX".split()}


def serve(name, rule=None):
    """Gives the variables of a worker under the default policy, filled up with such rules."""
    env = {**os.environ, "WRIT_HOME": str(Path.home() / name)}
    policy = json.loads(output("writ", "policy", "show", "--json", env=env))
    if rule:
        policy["rules"] += map(rule, range(RULES - len(policy["rules"])))
        output("writ", "policy", "apply", saved(policy), env=env)
    return {**env, **bearing(output("writ", "token", "mint", "worker7", env=env))}


def stop(worker):
    output("writ", "server", "stop", env={**os.environ, "WRIT_HOME": worker["WRIT_HOME"]})


def time_ms(command, worker):
    time.sleep(SETTLE_S)
    return spawn_ms(command, worker)


def compare(shape, plain, large):
    print(f"{f'100,000 rules, {shape}: the first run':62} {time_ms(WRIT, large):6.0f} ms")
    for name, command in COMMANDS.items():
        default, ours = [], []
        for _ in range(ROUNDS):
            # A run that writes waits for the file clock's next tick, so a fixed order is unfair.
            for worker, samples in random.sample([(plain, default), (large, ours)], 2):
                samples.append(time_ms(command, worker))
        show(f"  {name}, beside the default policy", ours, default, 2)


def main():
    with project():
        output("writ", "whoami")
        plain = serve("default")
        try:
            for number, (shape, rule) in enumerate(SHAPES.items()):
                large = serve(f"large{number}", rule)
                try:
                    compare(shape, plain, large)
                finally:
                    stop(large)
        finally:
            stop(plain)
