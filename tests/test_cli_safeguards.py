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
def test_a_column_that_only_ticks_the_sick_is_refused(write, run, command):
    write("fever,flu,cold,pneumonia\nyes,yes,no,yes\nno,,,yes\nno,,yes,yes\n", "ward.csv")
    assert "no patient is recorded as free of flu, and an empty cell could mean" in run(command, fails=True).err
    write("fever,flu,cold,pneumonia\nyes,yes,no,yes\nno,?,,yes\nno,?,yes,yes\n", "ward.csv")
    run(command)
    write("fever,flu\n" + "yes,yes\n,no\n" * 10, "ward.csv")
    assert "no patient is recorded as free of fever" in run(command, fails=True).err
    assert len(run("diagnose clinic --cases ward.csv --json").json["patients"]) == 20


def test_a_panel_s_figures_are_not_titled_as_gains(run):
    ranked, panel = run("diagnose clinic --panel 2").out.split("Panel to order at once")
    assert "Gain (nats)" in ranked
    assert "Added joint information" in panel
