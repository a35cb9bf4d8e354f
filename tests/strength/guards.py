"""Reads guards.txt. As a program, it names each edit and test there that no longer exists."""
import collections
import functools
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

Guard = collections.namedtuple("Guard", "name test edits")
Edit = collections.namedtuple("Edit", "file old new")
Test = collections.namedtuple("Test", "unit_program name")


class Outdated(Exception):
    pass


def read():
    guards = []
    for line in Path(__file__).with_name("guards.txt").read_text().splitlines():
        if line.startswith("["):
            file = line.strip("[]")
        elif line.startswith(" "):
            edit = re.fullmatch(r" +(?:\[(\S+)\] )?(.*?)(?: =>(.*))?", line)
            new = "0" if edit[3] is None else edit[3].strip()
            guards[-1].edits.append(Edit(edit[1] or file, edit[2], new))
        elif line and not line.startswith("#"):
            guards.append(Guard(*line.rsplit(": ", 1), []))
    return guards


def mutate(guard, root=ROOT):
    """Gives the new text of each file that the guard's edits change."""
    texts = {}
    for file, old, new in guard.edits:
        if not (root / file).exists():
            raise Outdated(f"there is no {file}")
        text = texts.get(file) or (root / file).read_text()
        pattern = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", old)))
        texts[file], count = re.subn(pattern, lambda match: new.replace("$", match[0]), text)
        if count != 1:
            raise Outdated(f"{file} has `{old}` {count} times")
    return texts


@functools.cache
def index():
    """Maps the name of each test, and of each class of tests, to where it is defined."""
    places = collections.defaultdict(list)
    for path in ROOT.glob("tests/unit/test_*.c"):
        for name in re.findall(r"^TEST\((\w+)\)", path.read_text(), re.M):
            places[name].append(Test(path.stem, name))
    for path in ROOT.glob("tests/e2e/*/test_*.py"):
        for group, name in re.findall(r"^class (\w+)|^    def test_(\w+)", path.read_text(), re.M):
            if group:
                prefix = f"{path.stem}.{group}"
                places[prefix].append(Test(None, prefix))
            places[group or name].append(Test(None, prefix if group else f"{prefix}.test_{name}"))
    return places


def find_test(guard):
    name, method = guard.test.rsplit(".", 1) if "." in guard.test else (guard.test, None)
    found = index()[name]
    if len(found) != 1:
        raise Outdated(f"the tests define {name} {len(found)} times")
    return Test(None, f"{found[0].name}.test_{method}") if method else found[0]


def check(guards):
    """Gives the guards whose edits and test exist, and reports the others."""
    current = []
    for guard in guards:
        try:
            mutate(guard)
            find_test(guard)
            current.append(guard)
        except Outdated as cause:
            print(f"OUTDATED {guard.name}: {cause}", flush=True)
    return current


if __name__ == "__main__":
    table = read()
    sys.exit(check(table) != table)
