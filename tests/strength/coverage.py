"""Prints the share of each folder's lines that ran, and fails if one is below its floor.

usage: coverage.py PROFILES MISSED PROGRAM...    where MISSED gets each line that never ran
"""
import collections
import subprocess
import sys
from pathlib import Path

FLOORS = {"policy": 98, "tokens": 98, "all": 90}


def read_lines(profiles, merged, programs):
    """Gives the file, the number and the count of each line of code."""
    subprocess.run(["llvm-profdata", "merge", "-o", merged, *profiles.glob("*.profraw")],
                   check=True)
    export = ["llvm-cov", "export", "-format=lcov", f"-instr-profile={merged}", programs[0],
              *(f"-object={program}" for program in programs[1:])]
    for record in subprocess.check_output(export, text=True).splitlines():
        kind, _, value = record.partition(":")
        if kind == "SF":
            file = Path(value)
        elif kind == "DA" and file.is_relative_to(Path.cwd()):
            yield file.relative_to(Path.cwd()), *map(int, value.split(","))


def write_missed(path, missed):
    with path.open("w") as out:
        for file, numbers in missed.items():
            source = file.read_text().split("\n")
            out.writelines(f"{file}:{number}: {source[number - 1]}\n" for number in numbers)


def main(profiles, missed_path, programs):
    lines, ran = collections.Counter(), collections.Counter()
    missed = collections.defaultdict(list)
    for file, number, count in read_lines(profiles, missed_path.with_name("profile"), programs):
        if file.parts[0] == "tests":
            continue
        for group in file.parts[0], "all":
            lines[group] += 1
            ran[group] += count > 0
        if count == 0:
            missed[file].append(number)
    write_missed(missed_path, missed)

    low = [group for group, floor in FLOORS.items() if 100 * ran[group] < floor * lines[group]]
    for group in *sorted(lines.keys() - {"all"}), "all":
        share = 1000 * ran[group] // lines[group] / 10
        remark = f", below {FLOORS[group]}%" if group in low else ""
        print(f"{group:9} {share:5.1f}% of {lines[group]:5} lines{remark}")
    print(f"The lines that never ran are in {missed_path}")
    return 1 if low else 0


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
