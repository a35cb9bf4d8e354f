"""Measures the whole process of `writ hook`, and a call of each tool of a running `writ mcp`."""
import collections
import json
import subprocess
import time
from pathlib import Path

from bench import bearing, launch, output, project, show
from sandboxes import in_turns

ROUNDS = 100
MCP_ROUNDS = 30
HOOK = "writ hook claude".split()
CALLS = {
    "Bash": {"command": "git status --short && make test"},
    "Write": {"file_path": "main.c", "content": "int main(void) {}\n"},
}
LONG_LINE = "; ".join(f"git add file{n}" for n in range(500))


def write_event(directory, tool, arguments):
    event = Path.home() / "event.json"
    event.write_text(json.dumps({"hook_event_name": "PreToolUse", "cwd": str(directory),
                                 "tool_name": tool, "tool_input": arguments}))
    return event


def measure_hook(repo, agent):
    """Gives the times of /bin/true."""
    for tool, arguments in CALLS.items():
        event = write_event(repo, tool, arguments)
        assert '"deny"' not in output("sh", "-c", '"$@" <"$0"', event, *HOOK, env=agent)
        bare, ours = in_turns(ROUNDS, [["/bin/true"], HOOK], agent, event)
        show("/bin/true", bare)
        show(f"writ hook claude, allowing {tool}", ours, bare)
    return bare


class Mcp:
    def __init__(self, process):
        self.process, self.samples = process, collections.defaultdict(list)
        self.request("initialize", protocolVersion="2025-06-18", capabilities={},
                     clientInfo={"name": "bench", "version": "1"})

    def request(self, method, **params):
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}),
              file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())["result"]

    def call(self, row, **arguments):
        """The row's name starts with the tool's."""
        started = time.perf_counter()
        result = self.request("tools/call", name=row.split(",")[0], arguments=arguments)
        self.samples[row].append((time.perf_counter() - started) * 1000)
        assert not result["isError"], result
        return result["structuredContent"]


def use_each_tool(mcp, actor):
    mcp.call("whoami")
    mcp.call("check", action="exec", resource="make test")
    mcp.call("check, a write", action="write", resource="main.c")
    mcp.call("check, 500 commands", action="exec", resource=LONG_LINE)
    mcp.call("run", command="true")
    mcp.call("run, 10 MB of output", command="yes | head -c 10000000")
    job = mcp.call("run, not waiting", command="true", wait_seconds=0)["job"]
    mcp.call("wait", job=job)
    child = mcp.call("delegate", actor=actor)["id"]
    mcp.call("grant", token_id=child, allow=["net:example.com"])
    mcp.call("renew", token_id=child, ttl_seconds=600)
    mcp.call("revoke", token_id=child)
    mcp.call("list_approvals")
    mcp.call("list_tokens, 100 of them")


def measure_mcp(lead, bare):
    with subprocess.Popen(["writ", "mcp"], env=lead, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        mcp = Mcp(process)
        for number in range(100):
            mcp.call("delegate", actor=f"idle{number}")
        for number in range(MCP_ROUNDS):
            use_each_tool(mcp, f"child{number}")
    for row, samples in mcp.samples.items():
        show(f"writ mcp: {row}", samples, bare)


def main():
    with project() as repo:
        bare = measure_hook(repo, bearing(output("writ", "token", "mint", "agent")))
        measure_mcp(bearing(output("writ", "token", "mint", "lead", "--allow", "delegate:*",
                                   "--allow", "net:example.com")), bare)


if __name__ == "__main__":
    launch(main)
