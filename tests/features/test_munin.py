"""Generic MUNIN against the published files."""

import numpy as np
import pytest

import cpnbuild
from reference import sample_patient

AWAKE = """extends "munin/published"
Myopathy PROXIMAL_MYOPATHY {}
MyotonicDystrophy MYOTONIC_DYSTROPHY {}
Myasthenia MYASTHENIA {}
"""


@pytest.fixture(scope="module")
def published():
    return cpnbuild.load("munin/published")


@pytest.fixture(scope="module")
def generated():
    return cpnbuild.load("munin/generated")


def aligned(variable, like):
    """Return a variable's table with another's order of parents, over that one's states."""
    cells = variable.table.dense().transpose([*map(variable.parents.index, like.parents), len(like.parents)])
    return cells[..., [variable.states.index(state) for state in like.states]]


def test_the_published_site_rebuilds_munin_bif(published, data):
    original = cpnbuild.load(data / "networks/munin.bif.gz")
    assert sorted(published) == sorted(original)
    for name, variable in original.items():
        assert (published[name].states, set(published[name].parents)) == (variable.states, set(variable.parents))
        assert np.array_equal(aligned(published[name], variable), variable.table.dense()), name


def test_the_published_site_is_short_and_every_table_is_credited(published):
    assert len(cpnbuild.bundled_sites()["munin/published"].read_text().splitlines()) <= 200
    library = cpnbuild.read_site("munin/published").library
    used = {library[variable.history[0].entry] for variable in published.values()}
    assert all("Andreassen" in entry.source for entry in used)
    assert len({tuple(row.numbers for row in entry.rows) for entry in used}) == 158
    assert (len(published), len(published.diseases)) == (1041, 9)


@pytest.mark.parametrize("file", ["munin2", "munin3"])
def test_the_muscle_disorders_wake_with_their_published_tables(write, data, file):
    awake, original = cpnbuild.load(write(AWAKE)), cpnbuild.load(data / f"networks/{file}.bif.gz")
    disorders = {"PROXIMAL_MYOPATHY", "MYOTONIC_DYSTROPHY", "MYASTHENIA"}
    names = [v.name for v in original.values() if disorders & {v.name, *v.parents} or "MYOT" in v.name]
    assert len(names) == 85
    for name in names:
        assert aligned(awake[name], original[name]) == pytest.approx(original[name].table.dense(), abs=1e-6)


def distances(generated, published, names):
    rows = []
    for name in names:
        cells = aligned(generated[name], published[name])
        cells = cells / cells.sum(axis=-1, keepdims=True)
        rows.append(np.abs(cells - published[name].table.dense()).sum(axis=-1).ravel() / 2)
    return np.concatenate(rows)


def test_generated_tables_are_close_to_the_published(published, generated):
    made = [name for name in generated if generated[name].history[0].entry != published[name].history[0].entry]
    findings, lengths = (
        [name for name in made if name in generated.tests],
        [n for n in made if n not in generated.tests],
    )
    assert (len(findings), len(lengths)) == (60, 14)
    for what, names, mean, worst in (("findings", findings, 0.01, 0.06), ("lengths", lengths, 0.03, 0.11)):
        apart = distances(generated, published, names)
        print(f"{what}: mean {apart.mean():.4f}, worst {apart.max():.4f}")
        assert apart.mean() <= mean
        assert apart.max() <= worst


def test_severity_posteriors_agree_over_100_patients(published, generated):
    engines, rng, apart = [cpnbuild.Engine(published), cpnbuild.Engine(generated)], np.random.default_rng(0), []
    for _ in range(100):
        patient = sample_patient(published, rng)
        first, second = (
            each.posterior({t: patient[t] for t in published.tests}, published.diseases) for each in engines
        )
        apart.append([np.abs(first.array(name) - second.array(name)).sum() / 2 for name in published.diseases])
    print(f"posteriors: mean {np.mean(apart):.5f}, worst {np.max(apart):.4f}")
    assert np.mean(apart) <= 0.005
    assert np.quantile(np.max(apart, axis=1), 0.95) <= 0.05


def test_healthy_findings_reproduce_every_norm(generated):
    errors = []
    for variable in generated.values():
        if variable.scale and variable.scale.norm:
            (parent,) = variable.parents
            normal = {"M_S60", "A1_00", "MS0_0", "NO", "NORMAL"} & set(generated[parent].states)
            row = variable.table.dense()[generated[parent].index(normal.pop())]
            values = np.where(row > 0, variable.values, 0)
            mean = row @ values
            errors.append(np.array([mean, np.sqrt(row @ (values - mean) ** 2)]) / variable.scale.norm - 1)
    mean_error, sd_error = np.abs(errors).max(axis=0)
    print(f"norms: mean within {mean_error:.1%}, SD within {sd_error:.1%}")
    assert len(errors) == 60
    assert mean_error < 0.02
    assert sd_error < 0.08


@pytest.mark.parametrize("nerve", ["Nerve MEDD2", "MotorNerve MED"])
def test_velocities_follow_equation_2(write, nerve):
    expected, measured = [], []
    for length in (60, 100, 140, 200, 270, 380, 500):
        segment = f"NerveSegment EW {{ length = {length} mm, cv = 60 (4) m/s }}"
        site = f'extends "munin/generated"\nSide R {{ {nerve} {{ {segment} }} }}'
        network, path = cpnbuild.load(write(site)), f"R.{nerve.split()[1]}.EW"
        expected.append([length / (length / 60 + delay) for delay in (0, 0.75, 1.6, 7.0)])
        assert network[f"{path}.cv_slow"].values[:4] == pytest.approx(expected[-1])
        true_cv, cv = network[f"{path}.true_cv"].table.dense()[:4, 0], network[f"{path}.cv"]
        measured.append(true_cv @ cv.table.dense() @ cv.values)
    print(f"{nerve}: within {np.abs(np.subtract(measured, expected)).max():.2f} m/s of equation 2")
    assert np.abs(np.subtract(measured, expected)).max() <= 2.5
    assert (np.diff(measured, axis=0)[:, 1:] > 0).all()


def test_the_large_site_reaches_the_paper_s_aim():
    network = cpnbuild.load("munin/large")
    assert (len(network), len(network.diseases), len(network.tests)) == (12_479, 208, 2_139)
