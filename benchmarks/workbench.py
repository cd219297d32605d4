"""From pressing Enter on a finding to the updated page, in Chromium, beside `diagnose` alone.

CPNBUILD_TEST_DATA=FOLDER python benchmarks/workbench.py [hepar2] [munin] [-n FINDINGS]

The page's time runs from the key to the frame after the differential, reasons and next tests are all in place.
Each finding is a sampled patient's result for the best next test. Twenty patients are then diagnosed at once.
"""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

import numpy as np

import cpnbuild
from cpnbuild.network.findings import finding_text

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from browsing import CHROMIUM, chromium, serving

AT_ONCE = 20
STOPWATCH = """() => {
  const diseases = document.getElementById("diseases");
  window.elapsed = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
    const observer = new MutationObserver(() => {
      if (diseases.textContent.includes("Weighing")) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
    });
    observer.observe(diseases, { childList: true });
  }, { once: true, capture: true }));
}"""


def source(name):
    if name == "munin":
        return "munin/published"
    if "CPNBUILD_TEST_DATA" not in os.environ:
        sys.exit("HEPAR II needs outside data: set CPNBUILD_TEST_DATA")
    return str(Path(os.environ["CPNBUILD_TEST_DATA"], "formats/genie_hepar2_v4.xdsl"))


def consult(page, engine, patient, count):
    """Return the milliseconds that the page took for each finding, and that `diagnose` takes alone."""
    findings, in_page, alone = {}, [], []
    for _ in range(count):
        name = page.locator("#tests .test").first.get_attribute("data-name")
        findings[name] = patient[name]
        page.keyboard.press("Alt+n")
        page.keyboard.insert_text(finding_text(patient[name]))
        page.evaluate(STOPWATCH)
        page.keyboard.press("Enter")
        in_page.append(page.evaluate("() => window.elapsed"))
        assert not page.locator(".problem").count()
        start = time.perf_counter()
        cpnbuild.diagnose(engine, findings)
        alone.append(1000 * (time.perf_counter() - start))
    return in_page, alone


def at_once(address, engine, patients):
    """Return the seconds that all took, and the largest difference from diagnosing each alone."""
    with urlopen(f"{address}/api/models") as response:
        url = f"{address}/api/models/{json.load(response)[0]['name']}/diagnosis"

    def ask(findings):
        body = json.dumps({"findings": findings}).encode()
        with urlopen(Request(url, body, {"Content-Type": "application/json"})) as response:
            return json.load(response)

    start = time.perf_counter()
    with ThreadPoolExecutor(len(patients)) as pool:
        answers = list(pool.map(ask, patients))
    seconds, errors = time.perf_counter() - start, []
    for findings, answer in zip(patients, answers, strict=True):
        own = cpnbuild.diagnose(engine, findings)
        gains = {each["test"]: each["gain"] for each in answer["next_tests"]}
        errors += [abs(answer["diseases"][name] - chance) for name, chance in own.diseases.items()]
        errors += [abs(gains[each.test] - each.gain) for each in own.next_tests]
    assert max(errors) < 1e-9, "a consultation got another answer than its own"
    return seconds, max(errors)


def measure(name, count):
    engine, rng = cpnbuild.Engine(cpnbuild.load(source(name))), np.random.default_rng(0)
    cpnbuild.diagnose(engine)
    cases, tests = cpnbuild.sample_cases(engine.network, AT_ONCE), list(engine.network.tests)
    patients = [cases.findings(index) for index in range(AT_ONCE)]
    with serving(source(name)) as (address, _), chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(address)
        in_page, alone = consult(page, engine, patients[0], count)
        some = [{test: patient[test] for test in rng.choice(tests, 10, replace=False).tolist()} for patient in patients]
        seconds, error = at_once(address, engine, some)
    print(
        f"{name}: {count} findings; the page takes a median of {median(in_page):.0f} ms (most {max(in_page):.0f}), "
        f"{median(in_page) / median(alone):.1f} times the {median(alone):.0f} ms of diagnose alone; "
        f"{AT_ONCE} at once take {seconds:.2f} s and differ from one at a time by {error:.1g}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="hepar2|munin")
    parser.add_argument("-n", type=int, default=20, help="findings to enter")
    options = parser.parse_args()
    if unknown := set(options.models) - {"hepar2", "munin"}:
        parser.error(f"no model named {unknown.pop()}")
    if not CHROMIUM:
        sys.exit("this needs a browser: put chromium on PATH")
    for model in options.models or ["hepar2", "munin"]:
        measure(model, options.n)
