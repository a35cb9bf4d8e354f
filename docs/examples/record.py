#!/usr/bin/env python3
"""Prints the README's picture: a real session in a scratch home, which it shows as ~.

With `writ` in PATH:    docs/examples/record.py > docs/session.svg
"""
import html
import os
import subprocess
import tempfile
import textwrap

PREPARE = """
git config --global user.name Demo && git config --global user.email demo@example.com
mkdir api web && echo api > api/app.py && echo web > web/app.js && echo .env > .gitignore
printf 'test:\\n\\tgrep paging api/app.py\\n' > Makefile
git init -qb main && git add . && git commit -qm 'Open the shop'
echo PASSWORD=hunter2 > .env && echo 'my notes' > notes.txt
"""

# Each caption has its commands, with the status that each must give.
SCENES = {
    "A worker cannot read your secrets.": [("writ run --as bot -- cat .env", 1)],
    "What it destroys comes back.": [("writ run --as bot -- git clean -fq", 0), ("writ undo", 0)],
    "It works on a branch of its own, which lands only if your tests pass.": [
        ("writ run --as bot --worktree api -c 'echo paging >> api/app.py; git commit -qam Paging'",
         0),
        ("writ worktree merge api --check 'make test'", 0),
    ],
}

COLUMNS, LINE_HEIGHT, MARGIN, WIDTH = 92, 20, 20, 820
CAPTION, COMMAND, OUTPUT = "#7ee787", "#ffffff", "#adb7c2"


def record(home: str) -> list[tuple[str, str]]:
    """Gives each line of the session, with its colour."""
    def shell(line: str, status: int = 0) -> str:
        done = subprocess.run(["sh", "-ec", line], cwd=f"{home}/shop", text=True,
                              env={"HOME": home, "PATH": os.environ["PATH"]},
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)
        if done.returncode != status:
            raise SystemExit(f"{line} exited with {done.returncode}:\n{done.stdout}")
        return done.stdout.replace(home, "~")

    os.mkdir(f"{home}/shop")
    shell(PREPARE)
    lines = []
    try:
        for caption, commands in SCENES.items():
            lines += [("", OUTPUT), (f"# {caption}", CAPTION)]
            for command, status in commands:
                lines.append((f"$ {command}", COMMAND))
                for line in shell(command, status).splitlines():
                    lines += [(part, OUTPUT) for part in textwrap.wrap(line, COLUMNS)]
    finally:
        shell("writ server stop")
    return lines[1:]


def draw(lines: list[tuple[str, str]]) -> None:
    height = len(lines) * LINE_HEIGHT + 2 * MARGIN
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
          f'viewBox="0 0 {WIDTH} {height}" font-family="Menlo, Consolas, monospace" '
          'font-size="14">\n<rect width="100%" height="100%" rx="8" fill="#161b22"/>')
    for row, (text, colour) in enumerate(lines):
        print(f'<text x="{MARGIN}" y="{MARGIN + 14 + row * LINE_HEIGHT}" fill="{colour}" '
              f'xml:space="preserve">{html.escape(text, quote=False)}</text>')
    print("</svg>")


with tempfile.TemporaryDirectory(prefix="writ-demo-", dir="/var/tmp") as scratch:
    draw(record(os.path.realpath(scratch)))
