"""Measures a run of `true` beside other sandboxes."""
from bench import launch, project, show
from sandboxes import BUBBLEWRAP, WRIT, enter_worktree, find_others, in_turns

ROUNDS = 300
SLOW_ROUNDS = 15


def main():
    others = find_others("codex", "srt")
    with project():
        worker = enter_worktree()
        bare, ours = in_turns(ROUNDS, [BUBBLEWRAP, WRIT], worker)
        show("bubblewrap alone, running true", bare)
        show("writ run -- true, in a linked worktree", ours, bare, target=1.0)
        for name, samples in zip(others, in_turns(SLOW_ROUNDS, others.values(), worker)):
            show(f"{name}, running true", samples, bare)


if __name__ == "__main__":
    launch(main)
