"""run.py BUILD SECONDS TARGET...    Runs each fuzz target for that much processor time.

Each goes on from BUILD/corpus/TARGET, and leaves its log and any finding in BUILD/findings.
"""
import concurrent.futures
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import seeds

OPTIONS = ["-max_len=2048", "-malloc_limit_mb=64", "-timeout=120", "-print_final_stats=1"]
SANITIZERS = {
    "ASAN_OPTIONS": "quarantine_size_mb=16:malloc_context_size=2",
    "UBSAN_OPTIONS": "print_stacktrace=1",
}


def processor_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait(process, seconds, log):
    """libFuzzer's own limit is by the clock, which on a busy machine says little."""
    used = 0
    while True:
        try:
            process.wait(0.1)
            return used
        except subprocess.TimeoutExpired:
            used = processor_seconds(process)
        if used >= seconds and b"INITED" in log.read_bytes():
            process.send_signal(signal.SIGUSR1)


def fuzz(build, seconds, target):
    corpus, log = build / "corpus" / target, build / "findings" / f"{target}.log"
    for folder in corpus, log.parent:
        folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name, log.open("w") as output:
        scratch = Path(name)
        (scratch / "seeds").mkdir()
        seeds.write(target, scratch / "seeds", scratch / "words")
        command = [build / f"fuzz_{target}", *OPTIONS, "-dict=words", corpus, "seeds",
                   f"-seed={os.environ.get('WRIT_TEST_SEED', 1)}",
                   f"-artifact_prefix={log.parent}/{target}-"]
        with subprocess.Popen(command, cwd=scratch, env=SANITIZERS | os.environ,
                              stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process:
            used = wait(process, seconds, log)

    text = log.read_text(errors="replace")
    if process.returncode != 0:
        print(*[line for line in text.splitlines() if not re.match(r"#\d", line)][-80:], sep="\n")
        print(f"{target}: a finding after {used:.0f} s; the log is {log}", flush=True)
        return False
    runs = int(re.search(r"number_of_executed_units: (\d+)", text)[1])
    edges = re.findall(r" cov: (\d+)", text)[-1]
    print(f"{target}: {runs:,} inputs in {used:.0f} s reached {edges} edges", flush=True)
    return True


if __name__ == "__main__":
    build, seconds, *targets = sys.argv[1:]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        results = [pool.submit(fuzz, Path(build).resolve(), float(seconds), each)
                   for each in targets]
    sys.exit(not all(each.result() for each in results))
