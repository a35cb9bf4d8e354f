"""Measures the whole process of `writ hook`, for a shell line and for a write."""
import json
from pathlib import Path

from bench import bearing, launch, output, project, show
from sandboxes import in_turns

ROUNDS = 200
HOOK = "writ hook claude".split()
CALLS = {
    "Bash": {"command": "git status --short && make test"},
    "Write": {"file_path": "main.c", "content": "int main(void) {}\n"},
}


def main():
    with project() as repo:
        agent = bearing(output("writ", "token", "mint", "agent"))
        event = Path.home() / "event.json"
        for tool, arguments in CALLS.items():
            event.write_text(json.dumps({"hook_event_name": "PreToolUse", "cwd": str(repo),
                                         "tool_name": tool, "tool_input": arguments}))
            assert '"deny"' not in output("sh", "-c", '"$@" <"$0"', event, *HOOK, env=agent)
            bare, ours = in_turns(ROUNDS, [["/bin/true"], HOOK], agent, event)
            show("/bin/true", bare)
            show(f"writ hook claude, allowing {tool}", ours, bare)


if __name__ == "__main__":
    launch(main)
