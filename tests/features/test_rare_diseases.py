"""The plugin in examples/rare_diseases, on an invented ontology and on a slice of the real one."""

import gzip
import importlib
import math
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cpnbuild

EXAMPLE = Path(__file__).parents[2] / "examples" / "rare_diseases"
OBO = """format-version: 1.2
data-version: invented

[Term]
id: HP:1
name: All

[Term]
id: HP:2
name: Brain sign
is_a: HP:1 ! All

[Term]
id: HP:3
name: Seizure
alt_id: HP:30
is_a: HP:2 ! Brain sign

[Term]
id: HP:4
name: Focal seizure
is_a: HP:3

[Term]
id: HP:5
name: Absence seizure
is_a: HP:3

[Term]
id: HP:6
name: Rash
is_a: HP:1

[Term]
id: HP:7
name: Tremor
is_a: HP:2

[Term]
id: HP:8
name: Dominant inheritance
is_a: HP:1

[Term]
id: HP:40
name: obsolete Fit
is_obsolete: true
replaced_by: HP:4

[Term]
id: HP:41
name: obsolete Shaking
is_obsolete: true
consider: HP:3
consider: HP:7

[Typedef]
id: part_of
"""
HPOA = """#version: invented
database_id|disease_name|qualifier|hpo_id|frequency|aspect
OMIM:1|Spots||HP:6|HP:0040281|P
OMIM:1|Spots||HP:8||I
OMIM:1|Spots|NOT|HP:7||P
OMIM:1|Spots||HP:4|0/9|P
OMIM:2|Fits, type 2||HP:4|3/4|P
OMIM:2|Fits, type 2||HP:4|4/4|P
OMIM:3|Shakes||HP:7|80%|P
OMIM:4|Spotted shakes||HP:7||P
OMIM:4|Spotted shakes||HP:6|9/10|P
OMIM:5|Any fits||HP:3|1/1|P
ORPHA:1|Type 2 fits||HP:7|HP:0040283|P
ORPHA:2|Other||HP:6||P
""".replace("|", "\t")
HEADER = "id\tpresent\texcluded\n"


@pytest.fixture
def example(write, monkeypatch):
    write(OBO, "downloads/hp.obo")
    write(HPOA, "downloads/phenotype.hpoa")
    monkeypatch.syspath_prepend(EXAMPLE)
    names = ("hpo", "rank", "evaluate")
    yield SimpleNamespace(**{name: importlib.import_module(name) for name in names})
    for name in names:
        del sys.modules[name]


@pytest.fixture
def rank(example, write, monkeypatch, capsys):
    def rank(cases, folder="downloads"):
        monkeypatch.setattr("sys.argv", ["rank.py", folder, str(write(cases, "cases.tsv"))])
        with pytest.raises(SystemExit) as stop:
            example.rank.main()
        out, err = capsys.readouterr()
        lines = {cells[0]: cells[1:] for cells in (line.split("\t") for line in out.splitlines())}
        return SimpleNamespace(lines=lines, err=err, code=stop.value.code)

    return rank


def test_links_match_a_calculation_by_hand(example):
    table, c = example.hpo.Annotations(Path("downloads")).table(), example.hpo.CHOSEN
    links = {
        (table.diseases[disease], table.signs[sign]): frequency
        for disease, sign, frequency in zip(table.disease_numbers, table.sign_numbers, table.frequencies, strict=True)
    }
    focal, tremor = 8 / 10, c.orphanet * 2.7 / 12
    rate = (1 + (focal + tremor) / c.few_signs) ** -c.crowding
    assert links["OMIM:2", "HP:4"] == pytest.approx(1 - math.exp(-rate * focal))
    assert links["OMIM:2", "HP:2"] == pytest.approx(1 - math.exp(-rate * c.broader * (focal * c.broader + tremor)))
    rate = 2 / 3 * (1 + 2 / 3 / c.few_signs) ** -c.crowding
    assert links["OMIM:5", "HP:4"] == pytest.approx(1 - math.exp(-rate * c.narrower / 2))
    assert {sign for disease, sign in links if disease == "OMIM:1"} == {"HP:1", "HP:6"}
    assert list(table.diseases) == [f"OMIM:{number}" for number in range(1, 6)]


@pytest.mark.parametrize(
    ("present", "excluded", "first"),
    [
        ("HP:4", "", {"OMIM:2"}),
        ("HP:6;HP:7", "", {"OMIM:4"}),
        ("HP:3", "", {"OMIM:2", "OMIM:5"}),  # a specific annotation implies its ancestors
        ("HP:5", "", {"OMIM:2", "OMIM:5"}),  # no disease has this sign, so it is a near miss
    ],
)
def test_likeliest_diseases(rank, present, excluded, first):
    result = rank(f"{HEADER}a\t{present}\t{excluded}\n")
    assert (set(result.lines["a"][: len(first)]), result.err, result.code) == (first, "", 0)


def test_an_excluded_sign_counts_against_its_diseases(example, write):
    ranker = example.rank.Ranker(Path("downloads"))
    patients = example.rank.read_patients(write(HEADER + "a\tHP:6\t\nb\tHP:6\tHP:7\n"))
    before, after = (ranker.probabilities(patient, pytest.fail) for patient in patients)
    assert after[3] < before[3] and after[0] > before[0]
    assert after.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("HP:4;HP:99\t", "HP:99 is unknown to the ontology invented, and is left out"),
        ("HP:40\t", "HP:40 is obsolete; its replacement HP:4 (Focal seizure) is used"),
        ("HP:4;HP:30\t", "HP:30 is obsolete; its replacement HP:3 (Seizure) is used"),
        ("HP:4\tHP:41", "HP:41 is obsolete, and is left out; consider HP:3 (Seizure) or HP:7 (Tremor)"),
        ("HP:4;HP:8\t", "HP:8 (Dominant inheritance) is not a sign of any disease, and is left out"),
        (
            "HP:4\tHP:3",
            "conflict: HP:3 (Seizure) is excluded, but HP:4 (Focal seizure) is present and implies it; "
            "the exclusion is left out",
        ),
    ],
)
def test_a_doubtful_term_is_named_and_the_rest_are_used(rank, row, message):
    result = rank(f"{HEADER}a\t{row}\nb\tHP:4\t\n")
    assert (result.err, result.code) == (f"cases.tsv:2:1: patient a: {message}\n", 0)
    assert result.lines["a"] == result.lines["b"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a\tHP:4\tHP:4", "conflict: HP:4 (Focal seizure) cannot be both present and excluded"),
        ("a\tHP:4\tHP:40", "conflict: HP:4 (Focal seizure) cannot be both present and excluded"),
        ("a\tHP:99\tHP:4", "no known sign is present"),
        ("a", "no known sign is present"),
        ("\tHP:4\t", "the row has no id"),
        ("a\tHP:4\tHP:6\tHP:7", "the row has more cells than the header"),
        ('a\t"HP:4\t', 'a cell opens with "'),
    ],
)
def test_a_bad_patient_does_not_stop_the_others(rank, row, message):
    result = rank(f"{HEADER}before\tHP:6\t\n{row}\nafter\tHP:4\t\n")
    assert (list(result.lines), result.code) == (["before", "after"], 1)
    assert result.err.startswith("cases.tsv:3:1: ") and f"not ranked: {message}" in result.err


@pytest.mark.parametrize(
    "cases",
    [
        "\ufeffid\tpresent\texcluded\r\n\r\na\tHP:6;HP:7\tHP:4\r\n\t\t\r\n",
        'Ward 3\n Excluded \tnote\tID\tPresent\nHP:4 \t"two\nlines"\t a \t hp:6 ; HP_7;',
        'id,present,excluded\na,"HP:6, HP:7",HP:4\n',
        f"{HEADER}a\tHP:6;HP:7\tHP:4\n".encode("utf-16"),
    ],
)
def test_cases_as_people_save_them(example, write, cases):
    (patient,) = example.rank.read_patients(write(cases, "cases.tsv"))
    assert (patient.cells["id"], patient.fault) == ("a", "")
    assert (patient.terms("present"), patient.terms("excluded")) == (["HP:6", "HP:7"], ["HP:4"])


def test_missing_columns_and_files_are_named(rank):
    assert "needs a header with the columns id, present and excluded" in rank("id\tpresent\texclude\n").code
    assert "elsewhere is not a folder that holds hp.obo or hp.obo.gz" in rank(HEADER, "elsewhere").code


@pytest.mark.parametrize("frequency", ["often", "5/4", "0/0", "120%", "-1/2", "HP:6", "0.8"])
def test_an_unreadable_frequency_is_an_error_with_its_row(rank, write, frequency):
    write(HPOA.replace("80%", frequency), "downloads/phenotype.hpoa")
    assert f"phenotype.hpoa:9:1: row 9: cannot read the frequency {frequency};" in rank(HEADER).code


def test_files_of_different_releases_are_an_error(rank, write):
    write(HPOA.replace("HP:3", "HP:40"), "downloads/phenotype.hpoa")
    assert "row 12: HP:40 is obsolete in hp.obo, replaced by HP:4 (Focal seizure)" in rank(HEADER).code


def test_gzipped_files_with_windows_line_ends_rank_alike(rank, write):
    for name, text in {"hp.obo": OBO, "phenotype.hpoa": HPOA}.items():
        write(gzip.compress(text.replace("\n", "\r\n").encode()), f"packed/{name}.gz")
    cases = HEADER + "a\tHP:4\t\n"
    assert rank(cases, "packed") == rank(cases)


def test_the_site_file_diagnoses_by_id_or_name(example, write, run):
    write((EXAMPLE / "site.cpn").read_text())
    write((EXAMPLE / "hpo.py").read_text(), "hpo.py")
    by_id, by_name = (
        run(f"diagnose site.cpn --features hpo.py -f '{sign}=present' --json").json["diseases"]
        for sign in ("HP:4", "focal seizure")
    )
    assert by_id == by_name and max(by_id, key=by_id.get) == "OMIM:2"
    assert cpnbuild.load("site.cpn", ["hpo.py"])["OMIM:2"].label == "Fits, type 2"


def test_a_held_out_disease_has_no_say_in_its_own_constants(example):
    # Setting k is far the best for disease k, and slightly the worst for every other.
    results = np.ones((10, 10, 3))
    results[np.arange(10), np.arange(10)] = 0
    assert (example.evaluate.held_out(results, np.random.default_rng(0)) == 1).all()


def test_results_are_averaged_by_disease_and_ties_count_against(example, write):
    cases = write("id\tdisease\tpresent\texcluded\na\tA\nb\tA\nc\tB\nd\tC\n")
    patients = example.rank.read_patients(cases, (*example.rank.COLUMNS, "disease"))
    rows = example.evaluate.by_disease(lambda patient: np.array([2, 1, 1]), patients, "ABC")
    assert rows == pytest.approx(np.array([[1, 1, 0], [0, 1, math.log(3)], [0, 1, math.log(3)]]))


def test_a_slice_of_the_real_data(example, data, write):
    patients = example.rank.read_patients(data / "hpo" / "cases.tsv", (*example.rank.COLUMNS, "disease"))
    one_each = {patient.cells["disease"]: patient for patient in patients}
    with gzip.open(data / "hpo" / "phenotype.hpoa.gz", "rt", encoding="utf-8") as file:
        kept = [line for line in file if line.split("\t")[0] in one_each or line.startswith("database_id")]
    write("".join(kept), "real/phenotype.hpoa")
    write((data / "hpo" / "hp.obo.gz").read_bytes(), "real/hp.obo.gz")
    ranker = example.rank.Ranker(Path("real"))
    plain = example.evaluate.PlainModel(example.hpo.Annotations(Path("real")))
    first = 0
    for disease, patient in one_each.items():
        probabilities, weights = ranker.probabilities(patient, example.evaluate.ignore), np.exp(plain(patient))
        np.testing.assert_allclose(probabilities, weights / weights.sum(), rtol=1e-6)
        first += ranker.diseases[probabilities.argmax()] == disease
    assert first > len(one_each) / 2
