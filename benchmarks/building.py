"""Building MUNIN from its site file, beside pyAgrum merely reading munin.bif.

CPNBUILD_TEST_DATA=FOLDER python benchmarks/building.py
"""

import gzip
import os
import resource
import statistics
import tempfile
import time
from pathlib import Path

import pyagrum

import cpnbuild
import cpnbuild_features  # noqa: F401 - imports are not timed


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        bif = Path(folder, "munin.bif")
        bif.write_bytes(gzip.decompress(Path(os.environ["CPNBUILD_TEST_DATA"], "networks/munin.bif.gz").read_bytes()))
        jobs = {"pyAgrum reads munin.bif": lambda: pyagrum.loadBN(str(bif))}
        for site in ("munin/published", "munin/generated", "munin/large"):
            jobs[site] = lambda site=site: cpnbuild.load(site)
        runs = [{name: seconds(job) for name, job in jobs.items()} for _ in range(8)]
    medians = {name: statistics.median(run[name] for run in runs[1:]) for name in jobs}
    print(f"{'':24} {'first s':>8} {'median s':>9} {'x pyAgrum':>10} {'x published':>12}")
    for name, median in medians.items():
        peer, ours = medians["pyAgrum reads munin.bif"], medians["munin/published"]
        print(f"{name:24} {runs[0][name]:8.3f} {median:9.3f} {median / peer:10.2f} {median / ours:12.2f}")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
