"""Exact marginals for independent diseases under noisy-OR signs, in a time exponential in the signs present.

It passes the set of explained signs from disease to disease, which avoids the alternating sum of Quickscore.
"""

import numpy as np


def exact_presence(network, findings):
    names = list(network.diseases)
    numbers = {name: number for number, name in enumerate(names)}
    present = [name for name, state in findings.items() if state == "present"]
    causing = np.zeros((len(names), len(present)))
    ill = np.array([network[name].table.dense()[1] for name in names])
    well = 1 - ill
    for name in findings:
        causes, chances = [numbers[parent] for parent in network[name].parents], network[name].table.effects[1::2, 1]
        if name in present:
            causing[causes, present.index(name)] = chances
        else:
            ill[causes] *= 1 - chances
    ill = ill / (ill + well)

    def acted(table, chances, backward=False):
        table = table.copy()
        for axis in np.flatnonzero(chances):
            off, on = np.moveaxis(table[..., None], axis, 0)
            if backward:
                off += chances[axis] * (on - off)
            else:
                on += chances[axis] * off
                off *= 1 - chances[axis]
        return table

    nothing, everything = np.zeros((2, *[2] * len(present)))
    nothing.flat[0] = everything.flat[-1] = 1
    linked = np.flatnonzero(causing.any(axis=1))
    forward = [acted(nothing, np.array([network[name].table.leak[1] for name in present]))]
    for number in linked:
        forward.append((1 - ill[number]) * forward[-1] + ill[number] * acted(forward[-1], causing[number]))
    presence, after = ill.copy(), everything
    for number, before in zip(linked[::-1], forward[-2::-1], strict=True):
        with_it = ill[number] * acted(after, causing[number], backward=True)
        presence[number] = (before * with_it).sum() / forward[-1].flat[-1]
        after = (1 - ill[number]) * after + with_it
    return presence
