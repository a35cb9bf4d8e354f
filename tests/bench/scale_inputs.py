"""Inputs of a given size, and what measuring one gives."""
import collections

Cost = collections.namedtuple("Cost", "cpu_ms peak_mb")

BASE_RULES = [
    {"effect": "allow", "actor": "admin", "action": "admin", "resource": "*"},
    {"effect": "allow", "actor": "*", "action": ["read", "write", "commit"], "resource": "/**"},
    {"effect": "allow", "actor": "*", "action": ["exec", "worktree", "sandbox", "branch", "net"],
     "resource": "*"},
]


def deny(action, resource, actor="*"):
    return {"effect": "deny", "actor": actor, "action": action, "resource": resource}


def policy(rules, sets=None):
    return {"sets": sets or {}, "rules": BASE_RULES + rules[len(BASE_RULES):]}


def prefixed_rules(count):
    kinds = ("write", "vendor/part%d/**"), ("exec", "tool%d *"), ("net", "host%d.example.com")
    return policy([deny(kinds[i % 3][0], kinds[i % 3][1] % i) for i in range(count)])


def floating_rules(count):
    """No index helps with these."""
    return policy([deny("write", f"**/secret{i}.pem") for i in range(count)])


def many_sets(count):
    return policy([deny("exec", f"@s{i}") for i in range(count)],
                  {f"s{i}": [f"tool{i} *", f"other{i} *"] for i in range(count)})


def wide_sets(count):
    """Every rule is for the same set of actors, which grows too."""
    return policy([deny("exec", f"tool{i} *", "@staff") for i in range(count)],
                  {"staff": [f"person{i}" for i in range(count)]})


POLICIES = {"rules": (100000, prefixed_rules), "rules that start with **": (20000, floating_rules),
            "sets": (20000, many_sets), "rules and their actors": (20000, wide_sets)}

LINES = {
    "commands": (1000, lambda n: "; ".join(f"git add file{i}" for i in range(n))),
    "redirects": (500, lambda n: "; ".join(f"echo >out{i}" for i in range(n))),
    "levels of nesting": (10, lambda n: "echo $(make; " * n + "true" + ")" * n),
    "levels, past the limit": (20000, lambda n: "echo $(" * n + "true" + ")" * n),
    "arguments": (4000, lambda n: "rm" + " -f $x" * (n // 2)),
    "arguments, past the limit": (120000, lambda n: "rm" + " x" * n),
    "bytes in one word": (250000, lambda n: f"sh -c 'echo {'x' * n}'"),
}
