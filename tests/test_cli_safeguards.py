from importlib.metadata import version

import pytest

from sites import FLU


def test_version(run):
    assert run("--version").out == f"cpnbuild {version('cpnbuild')}\n"


@pytest.mark.parametrize("command", ["sample site.cpn", "diagnose site.cpn --cases ward.csv"])
def test_a_table_never_replaces_a_site(write, run, command):
    site = write(FLU)
    write("fever\nyes\n", "ward.csv")
    assert "end the name site.cpn in .csv" in run(f"{command} -o site.cpn", fails=True).err
    assert site.read_text() == FLU


@pytest.mark.parametrize(
    "command",
    [
        "validate clinic ward.csv",
        "calibrate clinic ward.csv -o local.cpn --folds 0 --only prevalences",
        "cohort clinic --cases ward.csv --steps 1 --workers 1",
    ],
)
def test_a_column_that_only_ticks_the_sick_is_named(write, run, command):
    write("fever,flu,cold,pneumonia\nyes,yes,no,yes\nno,,,yes\nno,,yes,yes\n", "ward.csv")
    assert "no patient is recorded as free of flu. An empty cell means unknown" in run(command).err


def test_a_panel_s_figures_are_not_titled_as_gains(run):
    ranked, panel = run("diagnose clinic --panel 2").out.split("Panel to order at once")
    assert "Gain (nats)" in ranked
    assert "Added joint information" in panel
