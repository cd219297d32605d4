from dataclasses import replace

import pytest
from knowledge_bases import synthetic

import cpnbuild
from cpnbuild.tables import NoisyMax


def test_one_changed_link_among_hundreds_is_found():
    before = synthetic(300, 3, 3000, exclusive=True)
    sign = before["s0"]
    effects = sign.table.effects.copy()
    was, effects[2 * 200 + 1] = effects[2 * 200 + 1, 1], [0.001, 0.999]
    table = NoisyMax(sign.table.shape[:-1], effects, sign.table.leak)
    after = cpnbuild.Network(replace(each, table=table) if each is sign else each for each in before.values())
    (change,) = cpnbuild.diff(before, after).changes
    assert [name for name, state in change.given.items() if state == "present"] == [sign.parents[200]]
    assert change.distance == pytest.approx((0.999 - was) * 0.998)
