"""Fails on a cycle between files or folders, and on a type's name that has two definitions.

Usage: structure.py BUILD. Who uses whom is read from the symbols of the objects in BUILD.
"""
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = "base policy project tokens client jail git executor agents server cli".split()

# A shell line holds shell lines, so the files that parse one call each other, as do those that
# walk its tree. Each group counts as one file.
RECURSIVE = {
    f"policy/shell/{name}.c": group
    for group, names in {
        "the shell parser": "expansion grammar redirect syntax word",
        "the shell walk": "builtins git invocation launchers line mentions values variables "
                          "wrappers",
    }.items()
    for name in names.split()
}

# Each is a table of what other folders implement, so its uses do not count as its folder's.
TABLES = {
    "executor/backends/backend.c", "policy/import/import.c", "server/api/routes.c",
    *(f"agents/{name}.c" for name in ("amp", "claude", "codex", "gemini", "opencode")),
}

Use = tuple[str, str, str]  # the user, the file that it uses, and the symbol


def sources(pattern: str) -> list[str]:
    return sorted(str(path.relative_to(ROOT))
                  for folder in FOLDERS for path in (ROOT / folder).rglob(pattern))


def find_uses(build: Path) -> Iterator[Use]:
    source_of = {}
    for source in sources("*.c"):
        plain, static = ((place / source).with_suffix(".o") for place in (build, build / "static"))
        source_of[str(static if static.exists() else plain)] = source
    definers, wanted = defaultdict(list), []
    listing = subprocess.check_output(["nm", "-APg", *source_of], text=True)
    for path, symbol, kind in re.findall(r"^(.*): (\S+) (\S)", listing, re.M):
        if kind == "U":
            wanted.append((source_of[path], symbol))
        else:
            definers[symbol].append(source_of[path])
    for user, symbol in wanted:
        # Two programs may each have a symbol of one name. The server's folder is one of them.
        for used in definers[symbol]:
            if len(definers[symbol]) == 1 or user.startswith("server") == used.startswith("server"):
                yield user, used, symbol


def find_cycle(uses: list[Use], part_of: Callable[[str], str]) -> Iterator[str]:
    graph: dict[str, dict[str, str]] = defaultdict(dict)
    for user, used, symbol in uses:
        if part_of(user) != part_of(used):
            graph[part_of(used)][part_of(user)] = f"{user} uses {symbol} of {used}"
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1]
        steps = (graph[used][user] for user, used in pairwise(cycle))
        yield "\n  ".join(["a cycle: " + " -> ".join(cycle), *steps])


def find_repeated_names() -> Iterator[str]:
    places = defaultdict(list)
    for source in sources("*.[ch]"):
        for name in re.findall(r"\b(?:struct|enum|union) (\w+) \{", (ROOT / source).read_text()):
            places[name].append(source)
    for name, files in places.items():
        if len(files) > 1:
            yield f"the type `{name}` is defined in {' and '.join(files)}"


def main() -> None:
    uses = list(find_uses(Path(sys.argv[1])))
    faults = [
        *find_cycle(uses, lambda file: RECURSIVE.get(file, file)),
        *find_cycle([use for use in uses if use[0] not in TABLES],
                    lambda file: file.rpartition("/")[0]),
        *find_repeated_names(),
    ]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
