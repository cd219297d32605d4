import openpyxl
import pytest

import cpnbuild
from cpnbuild import CpnError, read_cases, write_cases

MODEL = """\
Disease cad { prevalence = 40 % }
Sign sex { baseline = { female: 0.5, male: 0.5 } }
Sign vessels { baseline = { "0": 0.5, "1": 0.3, "2": 0.2 } }
Sign cholesterol { unit = mg/dL, baseline = 220 (40), cuts = [200, 240], possible = [0, 900] }
"""
LAYOUT = """\
CaseFile export {
  headerless = [sex, vessels, chol, num]
  missing = [-9, "not done"]
  Column sex  { codes = { 0: female, 1: male, m: male } }
  Column chol { variable = cholesterol, missing = [0] }
  Column num  { variable = cad, codes = { 0: absent, 1: present, 2.0: present } }
}
"""
ROWS = "1,0,233,0\n0.0,2.0,0.0,2\nM,-9.0,Not done,1.0\n"
PATIENTS = [
    {"sex": "male", "vessels": "0", "cholesterol": 233, "cad": "absent"},
    {"sex": "female", "vessels": "2", "cad": "present"},
    {"sex": "male", "cad": "present"},
]


@pytest.fixture
def network(write):
    return cpnbuild.load(write(MODEL + LAYOUT))


def patients(path, network):
    cases = read_cases(path, network)
    assert not cases.unmatched
    return [cases.findings(index) for index in range(len(cases))]


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "\n" + ROWS.replace("\n", "\r\n"),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace(",", "\t"),
        "sex,vessels,chol,num\n" + ROWS,
        "Angiography, 1988\n\nSex,Vessels,CHOL (mg/dL),Num\n" + ROWS,
        "sex,vessels,cholesterol,cad\n" + ROWS,
        "num,chol,vessels,sex\n0,233,0,1\n2,0,2,0\n1,?,?,1\n",
    ],
)
def test_the_same_patients_with_or_without_a_header(text, network, write):
    assert patients(write(text, "cases.csv"), network) == PATIENTS


def test_a_workbook_with_no_header(network, tmp_path):
    workbook = openpyxl.Workbook()
    for row in ([1, 0, 233, 0], [0, 2, 0, 2], ["m", -9, None, 1]):
        workbook.active.append(row)
    workbook.save(tmp_path / "cases.xlsx")
    assert patients(tmp_path / "cases.xlsx", network) == PATIENTS


def test_written_files_read_back(network, tmp_path):
    write_cases(tmp_path / "cases.csv", network, [*PATIENTS, {}])
    assert patients(tmp_path / "cases.csv", network) == [*PATIENTS, {}]
    with pytest.raises(CpnError, match="cholesterol = 0 is this site's code for unknown"):
        write_cases(tmp_path / "cases.csv", network, [{"cholesterol": 0}])


def test_units_unread_columns_and_identifiers(write):
    layout = """CaseFile export {
      headerless = [id, ward, "Chol (g/L)", ward], unread = [id, ward]
      Column "Chol (g/L)" { variable = cholesterol, unit = g/L }
    }"""
    network = cpnbuild.load(write(MODEL + layout))
    for text in ("A7,east,2.5,x\n", "id,chol (g/l),ward\nA7,2.5,east\n", "id,cholesterol\nA7,250\n"):
        assert patients(write(text, "cases.csv"), network) == [{"cholesterol": 250}]
        assert read_cases(write(text, "cases.csv"), network).ids == ("A7",)


def test_a_state_that_is_also_a_variable_s_name_does_not_make_a_header(write):
    site = """ExclusiveGroup virus {}
    Disease flu { prevalence = 8 %, group = virus }
    Sign fever { baseline = 5 % }
    CaseFile export { headerless = [virus, fever] }"""
    network = cpnbuild.load(write(site))
    assert patients(write("flu,yes\n?,no\n", "cases.csv"), network) == [
        {"virus": "flu", "fever": "present"},
        {"fever": "absent"},
    ]
    assert patients(write("flu,fever\nyes,no\n", "cases.csv"), network) == [{"flu": "present", "fever": "absent"}]


def test_a_column_s_own_code_wins_over_the_one_for_all(write):
    layout = "CaseFile export { missing = [1], Column vessels { codes = { 1: 1 } } }"
    network = cpnbuild.load(write(MODEL + layout))
    assert patients(write("sex,vessels\n1,1.0\n", "cases.csv"), network) == [{"vessels": "1"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Geschlecht,Gefäße,Fett,Befund\n" + ROWS, "no column is named after a variable"),
        ("0,1,2,3\n" + ROWS, "no column is named after a variable"),
        ("1,0,233\n", "With no header, each row needs the site's 4 columns"),
        ("7,1,0,233,0\n", "With no header, each row needs the site's 4 columns"),
        (ROWS + "1,0,0\n", "row 4: it has 3 of the site's 4 cells"),
        (ROWS + "1,0,200,3\n", "row 4, column D: cad = 3.*codes for it are 0, 1 and 2.0"),
        ("1,0,200,3\n" + ROWS, "row 1, column D"),
        (ROWS + "sex,vessels,chol,num\n" + ROWS, "row 1: it looks like a patient"),
        ("num,cad\n1,present\n", "cad already has column A"),
    ],
)
def test_files_that_could_be_misread_are_refused(text, message, network, write):
    with pytest.raises(CpnError, match=message):
        read_cases(write(text, "cases.csv"), network)


@pytest.mark.parametrize(
    ("line", "marked", "message"),
    [
        ("Column chol { variable = colesterol }", "colesterol", "did you mean cholesterol?"),
        ("Column sex { codes = { 7: mal } }", "7", "did you mean male?"),
        ("Column sex { codes = { 1: male, 1.0: female } }", "1.0", "1.0 is the same code as 1"),
        ("Column sex { codes = { 9: male }, missing = [9.0] }", "9.0", "9.0 is the same code as 9"),
        ('Column sex { codes = { "": male } }', '""', "an empty cell is always unknown"),
        ("Column vessels { codes = { 1.0: 0 } }", "1.0", "1.0 is a state of vessels, so it cannot mean 0"),
        ("missing = [9, 2]", "2", "2 is a state of vessels, so it cannot mean unknown"),
        ('Column cholesterol { codes = { 1: "<200" } }', "1", "a number for cholesterol is a measurement"),
        ("Column Sex { variable = cad }", "cad", "would hold cad, but sex has that name"),
        ("Column a { variable = cad }, Column b { variable=cad }", "cad }\n", "cad already has the column a"),
        ("Column cholesterol { unit = g/L }", "Column", "a column named cholesterol is in mg/dL"),
        ("Column c { variable = cholesterol, unit = mm }", "cholesterol", "mm does not convert to mg/dL"),
        ('Column "c (g/L)" { variable = cholesterol }', "cholesterol", "may name a unit"),
        ("headerless = [sex, vesels]", "vesels", "did you mean vessels?"),
        ("headerless = [sex, Sex]", "Sex", "Sex is listed twice"),
        ("unread = [sex]", "[sex]", "the column sex cannot be unread"),
    ],
)
def test_mistakes_are_marked(line, marked, message, write):
    with pytest.raises(CpnError) as error:
        cpnbuild.load(write(f"{MODEL}CaseFile export {{\n{line}\n}}"))
    (problem,) = error.value.problems
    assert message in problem.message
    assert (problem.location.line, problem.location.column) == (6, f"{line}\n".index(marked) + 1)


def test_a_site_has_one_layout(write):
    with pytest.raises(CpnError, match=r"site.cpn:12:1: a site has one layout"):
        cpnbuild.load(write(MODEL + LAYOUT + "CaseFile other {}"))
