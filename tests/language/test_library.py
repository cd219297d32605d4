import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cpnbuild
from cpnbuild.errors import Problems
from cpnbuild.language import parse_library
from cpnbuild.site import sources
from sites import BIF, content, row

SITE = 'NetworkFile n { file = "n.bif", Override fever { table = table FEVER, label = "Fièvre à 39°" } }\n'


def entry(text):
    problems = Problems()
    (found,) = parse_library({"own.cpt": text}, problems).values()
    problems.check()
    return found


def fever(chance):
    return f"table FEVER\n  source: Kjærulff\n  flu | yes no\n  * | {chance}% {100 - chance} %\n"


@given(st.permutations(range(4)), st.permutations(range(3)), st.permutations(range(2)))
def test_numbers_are_addressed_by_name(rows, columns, parents):
    keys = [("a0", "b0"), ("a0", "b1"), ("a1", "b0"), ("a1", "b1")]
    numbers = [[0.1, 0.2, 0.7], [0.2, 0.3, 0.5], [0.6, 0.3, 0.1], [0.0, 0.9, 0.1]]
    lines = [
        " ".join([*(key[i] for i in parents), "|", *(str(cells[i]) for i in columns)])
        for key, cells in [("AB", "xyz"), *((keys[i], numbers[i]) for i in rows)]
    ]
    table = entry("\n".join(["table T", "source: s", *lines])).table({"A": ["a0", "a1"], "B": ["b0", "b1"]}, "xyz")
    assert table.dense().reshape(4, 3).tolist() == numbers


def test_a_star_stands_for_every_state_and_a_certain_table_stays_structured():
    found = entry('table T\nsource: s\nA B | no "very much"\nx * | 1 0  # note\ny * | 0 1')
    table = found.table({"B": "pq", "A": "xy"}, ["no", "very much"])
    assert isinstance(table, cpnbuild.tables.Deterministic)
    assert table.outcomes.tolist() == [[0, 1], [0, 1]]


def test_notes_and_models():
    table = entry("table T\nsource: one #1\nsource: two\nabout: this\nvalues: 0 2.5\n| a b\n| 0.5 0.5")
    assert (table.source, table.about, table.values) == ("one #1 two", "this", (0, 2.5))
    assert entry("model M\nsource: s\nlesion | mean sd\nno | 60 4\nyes | -3 9").column("mean") == {"no": 60, "yes": -3}


def test_each_library_overrides_those_before_it(write, monkeypatch):
    write(BIF, "n.bif")
    bundled = write(fever(10), "bundled/probability_library/a.cpt").parents[1]
    monkeypatch.setattr(sources, "bundled_folder", lambda name: bundled / name)
    write(fever(20), "base/tables/deep/own.cpt")
    write('library "tables"', "base/base.cpn")
    write(fever(30), "own.cpt")
    heads = ["", 'extends "base/base.cpn"\n', 'library "own.cpt"\nextends "base/base.cpn"\n']
    networks = [cpnbuild.load(write(head + SITE)) for head in heads]
    assert [row(network, "fever")[0] for network in networks] == [0.1, 0.2, 0.3]
    step = networks[-1]["fever"].history[0]
    assert (step.entry, step.entry_source, str(step.entry_location)) == ("FEVER", "Kjærulff", "own.cpt:1:7")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("cp1252"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("  ", "\t").replace(" = ", "\t=\t").replace(" | ", "\t|\t").rstrip(),
        lambda text: unicodedata.normalize("NFD", text),
    ],
    ids=["bom", "windows-1252", "utf-16", "cr", "tabs", "decomposed"],
)
def test_files_as_people_save_them_build_the_same_network(write, saved):
    def built(save):
        write(BIF, "n.bif")
        write(save(fever(30)), "own.cpt")
        network = cpnbuild.load(write(save(f'library "own.cpt"\n{SITE}Disease Sjögren {{ prevalence = 1 % }}\n')))
        return content(network), network["fever"].history[0].entry_source

    assert built(saved) == built(str)


@pytest.mark.parametrize("text", ["", "# Our own figures.\n"])
def test_an_empty_library_does_not_fall_back_on_the_bundled_tables(write, run, text):
    write(text, "own.cpt")
    write('extends "median_north"\nlibrary "own.cpt"')
    assert "this library holds no table or model" in run("build site.cpn -o site.bif", fails=True).err
