"""Reading and writing MUNIN in each format beside pyAgrum and pgmpy, and how our time grows with size.

CPNBUILD_TEST_DATA=FOLDER python benchmarks/exchange.py
"""

import os
import tempfile
import time
import warnings
from pathlib import Path

import pyagrum
from peers import to_pyagrum
from pgmpy.readwrite import BIFReader, BIFWriter

import cpnbuild


def seconds(function, *arguments, repeats=5):
    """The least CPU time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def main(folder):
    munin = cpnbuild.load(Path(os.environ["CPNBUILD_TEST_DATA"], "networks/munin.bif.gz"))
    theirs, small, large = to_pyagrum(munin), cpnbuild.load("munin/published"), cpnbuild.load("munin/large")
    size = len(large) / len(small)
    print(f"{'':9}{'read ms':>9}{'pyAgrum/us':>12}{'write ms':>10}{'pyAgrum/us':>12}   growth for {size:.0f} MUNINs")
    for ending in (".bif", ".net", ".xdsl", ".bifxml", ".uai"):
        file, other = str(folder / f"ours{ending}"), str(folder / f"theirs{ending}")
        write, their_write = seconds(munin.save, file), seconds(pyagrum.saveBN, theirs, other)
        # pyAgrum's UAI has another order of parents, so there it reads its own file.
        read, their_read = seconds(cpnbuild.load, file), seconds(pyagrum.loadBN, other if ending == ".uai" else file)
        both = [
            seconds(each.save, other, repeats=2) + seconds(cpnbuild.load, other, repeats=2) for each in (small, large)
        ]
        print(
            f"{ending:9}{read * 1e3:9.0f}{their_read / read:12.2f}{write * 1e3:10.0f}{their_write / write:12.2f}"
            f"{both[1] / both[0]:9.1f}",
            flush=True,
        )
    print(f"to_pgmpy: growth {seconds(large.to_pgmpy, repeats=2) / seconds(small.to_pgmpy):.1f}")
    file, model = str(folder / "ours.bif"), munin.to_pgmpy()
    read = seconds(lambda: BIFReader(file).get_model(), repeats=1) / seconds(cpnbuild.load, file)
    write = seconds(lambda: str(BIFWriter(model)), repeats=1) / seconds(munin.save, file)
    print(f"pgmpy over us, for BIF: reading {read:.0f}, writing {write:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
