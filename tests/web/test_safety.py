"""The safe defaults, and the command itself."""

import itertools
import json
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

import cpnbuild
import cpnbuild.web
from browsing import serving
from cpnbuild.web.guard import MOST_BYTES

PAGE = "http://127.0.0.1:8000/"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "elsewhere.test"}, 400),
        ({"Host": "127.0.0.1.elsewhere.test:8000"}, 400),
        ({"Origin": "http://127.0.0.1:8000"}, 200),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_host_and_page_are_answered(client, headers, status):
    assert client.get(PAGE, headers=headers).status_code == status
    assert client.post("/clinic/diagnosis", json={}, headers=headers).status_code == status


def test_only_the_given_models_and_the_pages_files_are_served(client):
    response = client.post("/heart/diagnosis", json={})
    assert response.status_code == 404
    assert "choose from clinic, median_north or median_south" in response.text
    assert [client.get(PAGE + path).status_code for path in ("docs", "redoc", "%2e%2e/app.py")] == [404] * 3


def test_every_answer_forbids_caching_and_outside_content(client):
    for response in (client.get(PAGE), client.get(PAGE + "none"), client.post("/clinic/diagnosis", json={})):
        assert response.headers["Cache-Control"] == "no-store"
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")


def test_the_page_never_writes_markup_or_stores_anything():
    scripts = "".join(path.read_text("utf-8") for path in Path(cpnbuild.web.__file__).parent.glob("static/*.js"))
    assert "textContent" in scripts
    assert not [word for word in ("HTML", "Storage", "indexedDB", "cookie", "pushState") if word in scripts]


def test_an_oversized_request_is_refused_whether_or_not_it_says_its_size(client):
    for content in (b" " * (MOST_BYTES + 1), iter([b" " * MOST_BYTES, b" "])):
        response = client.post("/clinic/cases/read", content=content)
        assert (response.status_code, "limit of 1 MB" in response.text) == (413, True)
    many = client.post("/clinic/diagnosis", json={"findings": dict.fromkeys(map(str, range(2001)), "yes")})
    assert "at most 2000" in many.text


def test_a_crash_does_not_print_the_patient(client, monkeypatch, capsys):
    def crash(engine, findings, **options):
        raise ValueError(str(findings))

    monkeypatch.setattr("cpnbuild.web.api.diagnose", crash)
    assert client.post("/clinic/diagnosis", json={"findings": {"crp": 123.456}}).status_code == 500
    printed = capsys.readouterr().err
    assert "ValueError" in printed
    assert "123.456" not in printed


def test_twenty_consultations_at_once_get_their_own_answers_and_leave_no_trace(tmp_path):
    states = itertools.product(["absent", "present"], ["absent", "present"], [1.25, 21.25, 61.25, 301.25, "5..50"])
    patients = [dict(zip(["fever", "cough", "crp"], each, strict=True)) for each in states]
    engine = cpnbuild.Engine(cpnbuild.load("clinic"))
    with serving("clinic", cwd=tmp_path, stderr=subprocess.PIPE) as (address, process):

        def ask(findings):
            body, headers = json.dumps({"findings": findings}).encode(), {"Content-Type": "application/json"}
            with urlopen(Request(f"{address}/api/models/clinic/diagnosis", body, headers)) as response:
                return json.load(response)

        with ThreadPoolExecutor(len(patients)) as pool:
            answers = list(pool.map(ask, patients * 5))
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    for findings, answer in zip(patients * 5, answers, strict=True):
        expected = cpnbuild.diagnose(engine, findings)
        assert answer["diseases"] == pytest.approx(expected.diseases)
        assert [each["gain"] for each in answer["next_tests"]] == pytest.approx([t.gain for t in expected.next_tests])
    assert (process.returncode, out, list(tmp_path.iterdir())) == (0, "", [])
    assert err.endswith("Ctrl+C stops the server.\n")


def test_a_busy_port_gets_one_line(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = run(f"serve clinic --port {port}", fails=True).err
    assert message == f"port {port} is in use; choose another with --port N, or any free one with --port 0"


def test_a_missing_package_gets_one_line():
    script = "import sys; sys.modules['uvicorn'] = None; from cpnbuild.cli import main; main()"
    result = subprocess.run([sys.executable, "-c", script, "serve", "clinic"], capture_output=True, text=True)
    assert result.stderr == 'serve needs the package uvicorn; in a clone, run pip install ".[web]"\n'


def test_a_model_that_never_built_stops_the_command(run, write):
    output = run(f"serve {write('Disease flu {}')} --port 0", fails=True)
    assert (output.out, output.err.startswith("site.cpn:1:")) == ("", True)
