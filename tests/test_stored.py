"""Files as each format version stored them keep their meaning. A folder under stored/ is never edited."""

import json
from pathlib import Path

import pytest

import cpnbuild

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_stored_files_give_the_same_diagnoses(folder):
    network = cpnbuild.load(folder / "site.cpn")
    cases = cpnbuild.read_cases(folder / "cases.csv", network, uncertain=True)
    assert not cases.unmatched
    expected = json.loads((folder / "diagnoses.json").read_text())
    for patient in cpnbuild.diagnose_cases(network, cases, workers=1).patients:
        assert patient.diseases == pytest.approx(expected.pop(patient.id), abs=1e-9)
    assert not expected
