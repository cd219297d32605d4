import csv
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples" / "paper_2018" / "figures.py"


def draw(folder, *options):
    command = [sys.executable, SCRIPT, "-o", folder, "-n", "2", "--workers", "1", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("figures")
    result = draw(made)
    assert result.returncode == 0, result.stderr
    return made


@pytest.mark.parametrize("number", range(3, 11))
def test_each_figure_has_its_numbers(folder, number):
    assert (folder / f"figure{number}.png").read_bytes().startswith(b"\x89PNG")
    assert rows(folder / f"figure{number}.csv")


def test_the_figures_agree_with_each_other(folder):
    means = {
        (row["measure"], row["policy"], row["start"], row["t"]): float(row["mean"])
        for number in (5, 6, 8, 9)
        for row in rows(folder / f"figure{number}.csv")
        if row["process"] == "Diags-II"
    }
    for key in {key[1:] for key in means}:
        assert means["advantage", *key] == pytest.approx(means["right", *key] - means["wrong", *key])
    cells = [row for row in rows(folder / "figure4.csv") if (row["policy"], row["start"]) == ("greedy(1, 0)", "4")]
    called = sum(float(row["share"]) for row in cells if row["first_right"])
    assert called == pytest.approx(means["right", "greedy(1, 0)", "4", "16"])


def test_the_numbers_do_not_depend_on_the_cores(folder, tmp_path):
    draw(tmp_path, "--only", "small", "--workers", "2")
    assert rows(tmp_path / "figure3.csv") == rows(folder / "figure3.csv")


def test_one_realisation_is_refused(tmp_path):
    assert "--realisations must be at least 2" in draw(tmp_path, "-n", "1").stderr
