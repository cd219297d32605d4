"""A cohort on one process, on every core, and on a Dask scheduler with one and two workers, all on this machine."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cpnbuild


@contextmanager
def cluster(workers):
    """Yield the address of a `dask scheduler` on loopback, and its `dask worker` processes."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--scheduler-file", folder / "scheduler.json", "--dashboard-address", "127.0.0.1:0"]
            environment = os.environ | {
                "PYTHONPATH": os.pathsep.join(sys.path),
                "DASK_TEMPORARY_DIRECTORY": str(folder),
            }
            process = stack.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        processes = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(workers)]
        while not (folder / "scheduler.json").exists() or not (folder / "scheduler.json").read_text().endswith("}"):
            assert scheduler.poll() is None, "the scheduler did not start"
            time.sleep(0.1)
        import distributed

        address = json.loads((folder / "scheduler.json").read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, 120)
        yield address, processes


def main():
    engine = cpnbuild.Engine(cpnbuild.load("munin/published"))

    def run(patients, **where):
        cohort = cpnbuild.Cohort(engine, cpnbuild.sample_cases(engine, patients), {"": cpnbuild.Strategy(steps=5)})
        start = time.perf_counter()
        cohort.run(**where)
        return time.perf_counter() - start

    def timed(**where):
        run(8, **where)  # a worker's imports
        return run(200, **where)

    times = {"one process": timed(workers=1), "every core": timed()}
    for workers in (1, 2):
        with cluster(workers) as (address, _):
            times[f"Dask, {workers}"] = timed(scheduler=address)
    for title, seconds in times.items():
        print(f"{title:12}{seconds:7.1f} s{times['one process'] / seconds:7.2f} times one process")


if __name__ == "__main__":
    main()
