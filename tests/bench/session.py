"""Measures a command in a session, the same from a hook, and a hook's answer for a write.

Each is measured beside bubblewrap, in a small repository and among 50,000 files.
"""
import json
import os
import shlex
from pathlib import Path

from bench import launch, output, project, show
from hook import HOOK, write_event
from large import fill
from sandboxes import BUBBLEWRAP, commit_all, enter_worktree, in_turns

ROUNDS = 60
IN_SESSION = "writ run --session bench --end-with-caller -- true".split()


def add_usual_files():
    """A run has to tell these from secrets, or keep them from being changed."""
    Path(".vscode").mkdir()
    for name in ".npmrc", ".vscode/settings.json", "package.json":
        Path(name).write_text("{}\n")
    Path("link").symlink_to("package.json")
    commit_all()


def rewritten(event, worker):
    """The words and the variables of the line that the hook has the agent run."""
    answer = json.loads(output("sh", "-c", '"$@" <"$0"', event, *HOOK, env=worker))
    home, *words = shlex.split(answer["hookSpecificOutput"]["updatedInput"]["command"])
    return words, {**worker, "WRIT_HOME": home.removeprefix("WRIT_HOME=")}


def measure(where):
    worker = enter_worktree()
    event = write_event(os.getcwd(), "Bash", {"command": "true"})
    line, worker = rewritten(event, worker)
    bare, command, hook, wrapped = in_turns(ROUNDS, [BUBBLEWRAP, IN_SESSION, HOOK, line], worker,
                                            event)
    show("bubblewrap alone, running true", bare)
    show(f"a command in a session, {where}", command, bare, 0.65)
    show("the same from a hook, both processes", list(map(sum, zip(hook, wrapped))), bare, 1.2)

    event = write_event(os.getcwd(), "Write", {"file_path": "main.c", "content": "int a;\n"})
    bare, write = in_turns(ROUNDS, [["/bin/true"], HOOK], worker, event)
    show("the hook for a write, beside /bin/true", write, bare)


def main():
    with project():
        add_usual_files()
        measure("small repository")
    with project():
        fill()
        add_usual_files()
        measure("50,000 files")


if __name__ == "__main__":
    launch(main)
