import re

import numpy as np
import pytest

from cpnbuild.errors import CpnError, TooLarge
from cpnbuild.formats import read_network, statements
from formats.examples import assert_same, fuzz

PLAIN = """network lawn {
}
variable rain {
  type discrete [ 2 ] { no, yes };
}
variable hose {
  type discrete [ 3 ] { off, low, high };
}
variable wet {
  type discrete [ 2 ] { dry, soaked };
}
probability ( rain ) {
  table 0.8, 0.2;
}
probability ( hose ) {
  table 0.5, 0.3, 0.2;
}
probability ( wet | rain, hose ) {
  (no, off) 1.0, 0.0;
  (no, low) 0.6, 0.4;
  (no, high) 0.3, 0.7;
  (yes, off) 0.2, 0.8;
  (yes, low) 0.1, 0.9;
  (yes, high) 0.1, 0.9;
}
"""
ROWS = PLAIN[PLAIN.index("  (no, off)") : -2]


@pytest.fixture
def read(write):
    return lambda text: read_network(write(text, "n.bif"))


def test_numbers_and_places(read):
    wet = read(PLAIN)["wet"]
    assert (wet.states, wet.parents) == (("dry", "soaked"), ("rain", "hose"))
    assert wet.table.dense()[..., 1].tolist() == [[0, 0.4, 0.7], [0.8, 0.9, 0.9]]
    assert [(step.action, str(step.location), step.location.length) for step in wet.history] == [
        ("read", "n.bif:9:10", 3)
    ]


SAME = {
    "table, with the child slowest": PLAIN.replace(ROWS, "table 1 .6 .3 .2 .1 .1  0 .4 .7 .8 .9 9E-1;"),
    "default last": PLAIN.replace("(yes, low) 0.1, 0.9;\n  (yes, high)", "default"),
    "default among rows": re.sub(r".*0\.9;\n", "", PLAIN).replace("(no, low)", "default 0.1 0.9; (no, low)"),
    "default for a root": PLAIN.replace("table", "default"),
    "JavaBayes": re.sub(
        r"[,|]", "", re.sub(r"\b(lawn|rain|hose|wet|no|yes|off|low|high|dry|soaked)\b", r'"\1"', PLAIN)
    ),
    "no commas": PLAIN.replace(",", ""),
    "no spaces": re.sub(r"\s*([^\w\s.])\s*", r"\1", PLAIN),
    "a line for each word": PLAIN.replace(" ", "\n"),
    "comments": "/* a\n { */" + PLAIN.replace(",", ", /* 1, */ // 2; }\n"),
    "properties": re.sub(
        r"\n}", '\n property url = a://b; property "x; {y}" ; property 5" disk;\n property note "a\nb";\n}', PLAIN
    ),
    "Windows": "\ufeff" + PLAIN.replace("\n", "\r\n").replace("  ", "\t").rstrip(),
    "UTF-16": PLAIN.encode("utf-16"),
    "Latin-1": ("// Kjærulff\n" + PLAIN).encode("latin-1"),
}


@pytest.mark.parametrize("dialect", SAME)
def test_dialects(read, dialect):
    assert_same(read(SAME[dialect]), read(PLAIN))


@pytest.mark.parametrize("state", ["very low", "<5", ">=7.5", "0-5", "12+", "a/b", "a&b", "Kjærulff", "f(x)", "table"])
@pytest.mark.parametrize("quote", ["", '"'])
def test_states_as_other_tools_write_them(read, state, quote):
    network = read(PLAIN.replace("low", quote + state + quote))
    assert network["hose"].states == ("off", state, "high")
    assert network["wet"].table.dense()[0, 1, 0] == 0.6


def test_names_with_spaces_and_labels(read):
    text = PLAIN.replace("hose", "garden hose").replace("lawn", "unknown")
    network = read(text.replace("variable wet {", 'variable wet { property label = "100% wet";'))
    assert (network.name, network["wet"].parents, network["wet"].label) == ("n", ("rain", "garden hose"), "100% wet")


@pytest.mark.parametrize("row", ["0.33, 0.33, 0.33", "0.667, 0.167, 0.167", "0.9877, 0.01234, 1.234e-5"])
def test_rounded_rows_are_rescaled(read, row):
    written = np.array(row.split(", "), dtype=float)
    assert read(PLAIN.replace("0.5, 0.3, 0.2", row))["hose"].table.dense().tolist() == list(written / written.sum())


def test_rows_within_tolerance_are_untouched_beside_a_rounded_one(read):
    text = PLAIN.replace("0.6, 0.4", "0.6000001, 0.4").replace("0.3, 0.7", "0.9876, 0.01236")
    rows = read(text)["wet"].table.dense()[0]
    assert rows[1].tolist() == [0.6000001, 0.4]
    assert rows[2].sum() == pytest.approx(1, abs=1e-15)


WET = "{ dry, soaked };"
MISTAKES = [
    ("  (no, low) 0.6, 0.4;\n", "", "18:1: wet has no row for (no, low); give every row, or a default"),
    (ROWS, "", "18:1: wet has no row for (no, off) or for 5 more; give every row, or a default"),
    ("table 0.8, 0.2;", "", "12:1: rain has no numbers; write: table NUMBERS;"),
    ("(no, low)", "(no, off)", "20:3: wet has two rows for (no, off)"),
    ("(no, low)", "(no, lwo)", "20:3: hose has no state named lwo; choose from off, low or high"),
    ("(no, low)", "(low, no)", "20:3: rain has no state named low; choose from no or yes"),
    ("(no, low)", "(no)", "20:3: a row of wet names one state each of rain and hose"),
    ("table 0.8", "(no) 0.8", "13:3: rain has no parents here; name them after |, or write: table NUMBERS;"),
    ("0.6, 0.4", "0,6, 0,4", "20:3: this row of wet needs 2 numbers and a semicolon, but has 4"),
    ("0.6, 0.4", "0.6, O.4", "20:18: O.4 is not a number; write one such as 0.25 or 1e-5"),
    ("0.6, 0.4", "0.6, nan", "20:18: nan is not a probability between 0 and 1"),
    ("0.6, 0.4", "-0.6, 1.6", "20:13: -0.6 is not a probability between 0 and 1"),
    ("0.6, 0.4", "0.6, 0.3", "20:13: this row of wet sums to 0.9, not 1"),
    ("0.6, 0.4", "0.6, 0.39", "20:13: this row of wet sums to 0.99, not 1"),
    ("0.6, 0.4", "0.99, 0.001", "20:13: this row of wet sums to 0.991, not 1"),
    ("0.6, 0.4", "0, 0", "20:13: this row of wet sums to 0, not 1"),
    (ROWS, "table 1 0 .6 .4 .3 .7 .2 .8 .1 .9 .1 .9;", "19:7: this row of wet sums to 1.2, not 1"),
    ("0.8, 0.2;", "0.8, 0.1, 0.1;", "13:3: this table of rain needs 2 numbers, but has 3"),
    (
        "0.8, 0.2;",
        "0.8, 0.2; table 1, 0;",
        "13:19: this repeats numbers of rain; give one table, or rows and at most one default",
    ),
    ("[ 3 ]", "[ 4 ]", "7:3: hose is declared with 4 states, but lists 3"),
    ("off, low, high", "off, low, low", "6:10: hose needs states, each with a name of its own"),
    ("variable hose", "variable rain", "6:10: rain is declared twice; the first is at n.bif:3:10"),
    ("| rain,", "| Rain,", "18:21: no variable named Rain; did you mean rain?"),
    ("wet | rain,", "wet, rain |", "18:1: expected one declared variable, then | and any parents"),
    ("| rain,", "| hose,", "18:1: a variable is named twice here"),
    ("( hose )", "( rain )", "15:1: rain has two probability blocks; the first is at n.bif:12:1"),
    ("probability ( rain ) {\n  table 0.8, 0.2;\n}", "", "3:10: rain has no probability block"),
    ("( rain ) {\n  table", "( rain | wet ) { default", "3:10: the arcs form a cycle: rain -> wet -> rain"),
    (
        "discrete [ 3 ]",
        "continuous [ 3 ]",
        "7:3: expected type discrete [ 2 ] { yes, no }; or property TEXT; or }",
    ),
    (
        "  (no, low)",
        "  no, low)",
        "20:3: expected (PARENT STATES) NUMBERS; or table NUMBERS; or default NUMBERS; or }",
    ),
    ("variable hose", "node hose", "6:1: expected variable NAME { ... } or probability ( NAME | PARENTS ) { ... }"),
    ("0.9;\n}\n", "0.9", "24:23: the file ends inside a block; it is cut short, or a } is missing"),
    ("variable hose", "/* variable hose", "6:1: this comment is never closed with */"),
    ("variable hose", "network b {} variable hose", "6:1: a second network starts here; give each its own file"),
    (PLAIN, "", "1:1: this file declares no variables"),
    (WET, WET + 'property cpn_lable = "x";', "10:39: no property named cpn_lable; did you mean cpn_label?"),
    (WET, WET + 'property cpn_finding_cost = "-1";', "10:39: cpn_finding_cost must be a number of 0 or more"),
    (WET, WET + "property cpn_disease_weight = 2;", "9:10: wet also needs the property cpn_disease_normal"),
    (WET, WET + "property cpn_disease_normal = dri;", "9:10: wet has no state named dri; choose from dry or soaked"),
    (WET, WET + "property cpn_name = rain;", "9:10: rain is defined twice; the first is at n.bif:3:10"),
    (
        WET,
        WET + 'property cpn_states = "soaked, dry"; property cpn_values = "1, 0";',
        "10:39: the states of wet have changed since it was saved; "
        "list them in cpn_states as they are now, and put any values and cut points in that order",
    ),
]


@pytest.mark.parametrize(("old", "new", "message"), MISTAKES, ids=[message[:50] for *_, message in MISTAKES])
def test_mistakes(read, old, new, message):
    with pytest.raises(CpnError) as error:
        read(PLAIN.replace(old, new))
    assert [f"{problem.location}: {problem.message}" for problem in error.value.problems] == ["n.bif:" + message]


def test_independent_mistakes_are_reported_together(read):
    with pytest.raises(CpnError) as error:
        read(PLAIN.replace("0.8, 0.2;", "/* é */ 0.8, 0.3;").replace("(yes, high)", "(yes, hihg)"))
    assert str(error.value).splitlines() == [
        "n.bif:13:17: this row of rain sums to 1.1, not 1",
        "   13 |   table /* é */ 0.8, 0.3;",
        "      |                 ^^^",
        "",
        "n.bif:24:3: hose has no state named hihg; did you mean high?",
        "   24 |   (yes, hihg) 0.1, 0.9;",
        "      |   ^^^^^^^^^^^",
    ]


@pytest.mark.parametrize(
    ("states", "message"),
    [("a, b", "has about 10\\^12 cells, which takes"), ("a", "more than the limit of 31 parents")],
)
def test_a_default_cannot_ask_for_a_huge_table(read, states, message):
    names = [f"v{index}" for index in range(41)]
    text = "".join(f"variable {name} {{ type discrete [{len(states.split())}] {{ {states} }}; }}\n" for name in names)
    with pytest.raises(TooLarge, match=f"the table of v0, with 40 parents, .*{message}"):
        read(f"{text}probability ( {' '.join(names)} ) {{ default 1 0; }}")


def test_too_many_variables_are_refused_while_parsing(read, monkeypatch):
    monkeypatch.setattr(statements, "MOST_VARIABLES", 2)
    with pytest.raises(TooLarge, match="more than the limit of 2 variables"):
        read(PLAIN + "never parsed")


@pytest.mark.parametrize("piece", ["/* ", "property ", '"', "(", "( a ", " ", "// \n(", 'property "a;" '])
@pytest.mark.parametrize("start", ["// \n", "variable a {", "probability ( a ) {", "probability ("])
def test_long_runs_of_one_piece_are_refused(read, start, piece):
    with pytest.raises(CpnError):
        read(start + piece * 50_000)


def test_any_damage_gives_a_network_or_a_message(write):
    fuzz(write, ".bif", [text for text in SAME.values() if isinstance(text, str)])
