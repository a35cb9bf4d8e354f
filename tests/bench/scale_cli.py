"""What inputs cost `writ` and the programs that it waits for, but not the server."""
import json
import os
import subprocess
from pathlib import Path

from bench import bearing, output, project
from scale_inputs import LINES, POLICIES, Cost

CASES = []


def cost(*words, stdin=os.devnull, env=None, statuses=(0,)):
    """A child of Python would count Python's memory as its own, so time(1) stands between."""
    peak, log = Path.home() / "peak", Path.home() / "log"
    with open(stdin) as source, log.open("w") as errors:
        process = subprocess.Popen(["/usr/bin/time", "-f%M", "-o", peak, "writ", *words], env=env,
                                   stdin=source, stdout=subprocess.DEVNULL, stderr=errors)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in statuses, log.read_text()[-2000:]
    return Cost((usage.ru_utime + usage.ru_stime) * 1000,
                int(peak.read_text().split()[-1]) * 1024 / 1e6)


def case(name, size):
    return lambda measure: CASES.append((name, size, measure))


def saved(document, name="input"):
    path = Path.home() / name
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return path


def diff(document):
    return cost("policy", "diff", saved(document),
                saved({**document, "rules": document["rules"][::2]}, "other"))


for unit, (most, policy) in POLICIES.items():
    case(f"writ policy lint: {unit}", most)(
        lambda size, policy=policy: cost("policy", "lint", saved(policy(size)), statuses=(0, 1)))
    case(f"writ policy diff: {unit}", most)(lambda size, policy=policy: diff(policy(size)))


def own_server():
    """For `project`, so that no case meets another's policy."""
    os.environ["WRIT_HOME"] = str(Path.cwd() / f"writ-{len(os.listdir())}")
    return project()


@case("writ policy apply: rules", POLICIES["rules"][0])
def _(size):
    with own_server():
        output("writ", "whoami")
        return cost("policy", "apply", saved(POLICIES["rules"][1](size)))


def run_under(document):
    with own_server():
        output("writ", "policy", "apply", saved(document))
        return cost("run", "--", "true", env=bearing(output("writ", "token", "mint", "w")))


for unit in "rules", "rules that start with **":
    case(f"writ run under a policy: {unit}", POLICIES[unit][0])(
        lambda size, policy=POLICIES[unit][1]: run_under(policy(size)))


def claude_settings(count):
    kinds = "Bash(tool%d *)", "Read(./secret%d)", "WebFetch(domain:h%d.example.com)", "Bash(a%d|b)"
    rules = [kinds[i % 4] % i for i in range(count)]
    return {"permissions": {"allow": rules[:count // 2], "deny": rules[count // 2:]}}


def codex_rules(count):
    return "".join(f'P{i} = ["tool{i}", ["a", "b"]]\nprefix_rule(pattern = P{i})\n'
                   for i in range(count))


def srt_settings(count):
    hosts, paths = ([form % i for i in range(count // 4)] for form in ("h%d.example.com", "/d%d"))
    return {"network": {"allowedDomains": hosts, "deniedDomains": [f"x.{h}" for h in hosts]},
            "filesystem": {"allowWrite": paths, "denyRead": [f"{path}/x" for path in paths]}}


for tool, settings in ("claude", claude_settings), ("codex", codex_rules), ("srt", srt_settings):
    case(f"writ policy import --from {tool}: rules", 20000)(
        lambda size, tool=tool, settings=settings:
        cost("policy", "import", "--from", tool, saved(settings(size))))


def hook(agent, tool, **arguments):
    with own_server() as repo:
        event = {"hook_event_name": "PreToolUse", "cwd": str(repo), "tool_name": tool,
                 "tool_input": arguments}
        return cost("hook", agent, stdin=saved(event),
                    env=bearing(output("writ", "token", "mint", "agent")))


def patch(count):
    files = "".join(f"*** Add File: src/new{i}.c\n+text\n" for i in range(count))
    return f"*** Begin Patch\n{files}*** End Patch\n"


case("writ hook: bytes to write", 14000000)(
    lambda size: hook("claude", "Write", file_path="main.c", content="int a, b;\n" * (size // 10)))
case("writ hook: commands in a line", LINES["commands"][0])(
    lambda size: hook("claude", "Bash", command=LINES["commands"][1](size)))
case("writ hook: files in a patch", 2000)(
    lambda size: hook("codex", "apply_patch", command=patch(size)))


def publish(commits, files):
    """The command makes the commits with git fast-import, and its own work is counted too."""
    def commit(number):
        names = (f"d{i % 100}/f{i}" for i in range(number * files, (number + 1) * files))
        return ("commit refs/heads/writ/w\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n"
                + "from refs/heads/writ/w^0\n" * (number == 0)
                + "".join(f"M 644 inline {name}\ndata {len(name)}\n{name}\n" for name in names))

    with own_server():
        token = bearing(output("writ", "token", "mint", "w", "--worktree", "w", "--own", "d*"))
        spent = cost("run", "--", "git", "fast-import", "--quiet", env=token,
                     stdin=saved("".join(map(commit, range(commits)))))
        assert output("git", "rev-list", "--count", "main..writ/w") == str(commits)
        return spent


case("publish: files in one commit", 20000)(lambda size: publish(1, size))
case("publish: commits of one file each", 3000)(lambda size: publish(size, 1))
