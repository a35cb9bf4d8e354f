"""Processor time and peak memory for each kind of input, at one size and at ten times that.

With SCALE_ONLY set, it measures only the cases whose names match that regular expression.
"""
import os
import re

import scale_cli
import scale_rules
import scale_server
from bench import launch

ONLY = os.environ.get("SCALE_ONLY", "")


def main():
    print(f"{'':62}{'size':>9}{'CPU ms':>9}{'ratio':>7}{'peak MB':>9}{'ratio':>7}")
    for name, size, measure in [*scale_server.CASES, *scale_cli.CASES]:
        if not re.search(ONLY, name):
            continue
        small, large = measure(size // 10), measure(size)
        print(f"{name:62}{size:9,}{large.cpu_ms:9.1f}{large.cpu_ms / small.cpu_ms:7.1f}"
              f"{large.peak_mb:9.1f}{large.peak_mb / small.peak_mb:7.1f}", flush=True)
    if re.search(ONLY, "a run under 100,000 rules"):
        scale_rules.main()


if __name__ == "__main__":
    launch(main)
