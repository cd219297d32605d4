import pytest

from cpnbuild import CpnError, load
from cpnbuild.review import explain


def settings(step):
    return {each.name: (each.text, each.location.file, each.location.line) for each in step.settings}


def test_each_value_has_the_line_that_last_set_it(write, run):
    write("Disease flu {\n prevalence = 8 %\n weight = 0.4\n label = Flu\n}", "base.cpn")
    write('extends "base.cpn"\nDisease flu { prevalence = 10 %, weight = 2 }', "region.cpn")
    write('extends "region.cpn"\n\nDisease flu { prevalence = 15 % }')
    explanation = explain(load("site.cpn"), "flu")
    assert settings(explanation.history[0]) == {
        "prevalence": ("15 %", "site.cpn", 3),
        "weight": ("2", "region.cpn", 2),
        "label": ("Flu", "base.cpn", 4),
    }
    assert explanation.rows[0].probabilities == pytest.approx((0.85, 0.15))
    assert "  prevalence = 15 %  site.cpn:3\n" in run("explain site.cpn flu").out


def test_an_influence_shows_only_its_value_for_this_sign(write):
    site = write('extends "clinic"\nInteractionFactor flu_signs { signs = { fever: 70 % } }')
    steps = {step.path: step for step in explain(load(site), "fever").history}
    assert set(steps) == {"fever", "cold_signs", "flu_signs", "pneumonia_signs", "flu_with_pneumonia"}
    assert set(settings(steps["flu_signs"])) == {"signs.fever", "diseases"}
    assert settings(steps["flu_signs"])["signs.fever"] == ("70 %", "site.cpn", 2)


def test_a_value_from_a_template_has_the_templates_line(write):
    site = write("template Sign usual { baseline = 5 % }\nSign fever like usual { cost = 2 }")
    assert settings(explain(load(site), "fever").history[0]) == {
        "baseline": ("5 %", "site.cpn", 1),
        "cost": ("2", "site.cpn", 2),
    }


def test_a_library_entry_has_its_place_and_source(run):
    out = run("explain median_north median.wrist_digit2.LNLW.severity").out
    assert "Library entry LNLW.SEVERITY at probability_library/munin/disorders.cpt:" in out
    assert "Source: Andreassen et al. (1989)" in out


@pytest.mark.parametrize("count", [0, 1, 4, 7, 8, 20])
def test_rows_are_distinct_rows_of_the_table(count):
    network = load("clinic")
    crp, explanation = network["crp"], explain(network, "crp", count)
    assert (explanation.row_count, len({row.given for row in explanation.rows})) == (8, min(count, 8))
    for row in explanation.rows:
        index = tuple(network[name].index(state) for name, state in zip(crp.parents, row.given, strict=True))
        assert row.probabilities == pytest.approx(crp.table.dense()[index])


def test_every_variable_of_a_laboratory_has_a_maker():
    network = load("median_south")
    assert {explain(network, name, 2).history[0].action for name in network} == {"define"}


def test_a_network_file_gives_its_line(write, run):
    write(
        "network n {\n}\nvariable x {\n type discrete [ 2 ] { a, b };\n}\nprobability ( x ) { table .3, .7; }", "n.bif"
    )
    result = run("explain n.bif x --json").json
    assert (result["history"][0]["action"], result["history"][0]["location"]["line"]) == ("read", 3)
    assert result["rows"] == [{"given": [], "probabilities": [0.3, 0.7]}]


def test_a_label_stays_text(write, run):
    write('Disease flu { prevalence = 8 %, label = "[bold]Flu[/x]" }')
    assert run("explain site.cpn flu").out.startswith("flu: [bold]Flu[/x]\n")


def test_mistakes(run):
    assert "no variable named fevr; did you mean fever?" in run("explain clinic fevr", fails=True).err
    with pytest.raises(CpnError, match="from 0 to 100,000 rows"):
        explain(load("clinic"), "flu", 100_001)


def test_a_wrapped_network_names_the_entry_that_would_replace_a_table(write, run):
    run("build clinic -o clinic.bif")
    write('NetworkFile ward { file = "clinic.bif" }')
    assert "No library entry; one named ward.flu would replace its table" in run("explain site.cpn flu").out
