"""The paper's large benchmark, and a reference posterior for it that shares no code with the engine.

Every pattern of up to `deepest` diseases is summed exactly. Parallel tempering supplies the few percent beyond.
"""

import numba
import numpy as np

import cpnbuild
from cpnbuild_features.benchmark import ExponentialBenchmark

compiled = numba.njit(cache=True, fastmath=True)


def large_benchmark(seed):
    feature = ExponentialBenchmark(name="b", seed=seed, diseases=50, signs=500, pairs=100, links=150)
    return feature, cpnbuild.build([feature])


def some_findings(feature, count, rng):
    """Return a patient, and some of their signs."""
    patient = feature.patient(rng)
    return patient, {name: patient[name] for name in rng.permutation(feature.sign_names)[:count].tolist()}


def reference(network, findings, deepest=5, sweeps=4000):
    """Return P(present) for each disease, the highest ln L of the exact part, and the share that is not exact."""
    numbers = {name: number for number, name in enumerate(network.diseases)}
    fields, bias = np.zeros((len(numbers), len(numbers), len(findings))), np.zeros(len(findings))
    for column, (name, state) in enumerate(findings.items()):
        table, parents = network[name].table, [numbers[parent] for parent in network[name].parents]
        against = -1 if state == "present" else 1
        bias[column] = against * table.bias[1]
        for (a, _, b, _), (_, weight) in zip(table.when, table.weights, strict=True):
            fields[parents[a], parents[b], column] = fields[parents[b], parents[a], column] = against * weight
    prevalence = network[next(iter(numbers))].table.dense()[1]
    model = np.exp(fields), fields.any(axis=2), np.exp(bias), prevalence / (1 - prevalence)
    exact, best = _enumerate(*model, deepest)
    counts = _temper(*model, deepest, sweeps)
    share = counts[-1] / sweeps
    presence = (1 - share) * exact[:-1] / exact[-1] + counts[:-1] / sweeps
    return presence, np.log(best) + len(numbers) * np.log1p(-prevalence), share


@compiled
def _enumerate(factors, linked, at_rest, prior_odds, deepest):
    count = len(factors)
    odds, chosen, sums = np.empty((deepest + 1, len(at_rest))), np.full(deepest, -1), np.zeros(count + 1)
    odds[0], size = at_rest, 0
    sums[-1] = best = 1 / np.prod(1 + at_rest)
    while size >= 0:
        chosen[size] += 1
        new = chosen[size]
        if new == count:
            size -= 1
            continue
        for i in range(len(at_rest)):
            odds[size + 1, i] = odds[size, i] * factors[new, new, i]
        for k in range(size):
            old = chosen[k]
            if linked[new, old]:
                for i in range(len(at_rest)):
                    odds[size + 1, i] *= factors[new, old, i]
        against = 1.0
        for i in range(len(at_rest)):
            against *= 1 + odds[size + 1, i]
        weight = prior_odds ** (size + 1) / against
        best = max(best, weight)
        sums[-1] += weight
        for k in range(size + 1):
            sums[chosen[k]] += weight
        if size + 1 < deepest:
            size += 1
            chosen[size] = new
    return sums, best


@compiled
def _temper(factors, linked, at_rest, prior_odds, deepest, sweeps):
    """Count the sweeps that end with more than `deepest` diseases, and each disease among them."""
    np.random.seed(0)
    count, betas, inverses = len(factors), 0.65 ** np.arange(7), 1 / factors
    present, odds = np.zeros((len(betas), count), np.bool_), np.outer(np.ones(len(betas)), at_rest)
    logs, chains = np.full(len(betas), -np.log(1 + at_rest).sum()), np.arange(len(betas))
    counts, trial = np.zeros(count + 1), at_rest.copy()
    for sweep in range(-sweeps // 10, sweeps):
        for level, beta in enumerate(betas):
            chain = chains[level]
            for a in range(count):
                change = inverses if present[chain, a] else factors
                for i in range(len(trial)):
                    trial[i] = odds[chain, i] * change[a, a, i]
                for b in range(count):
                    if present[chain, b] and linked[a, b] and a != b:
                        for i in range(len(trial)):
                            trial[i] *= change[a, b, i]
                against = 1.0
                for i in range(len(trial)):
                    against *= 1 + trial[i]
                log = -np.log(against)
                ratio = np.exp(beta * (log - logs[chain])) * (1 / prior_odds if present[chain, a] else prior_odds)
                if np.random.random() * (1 + ratio) < ratio:
                    present[chain, a], odds[chain], logs[chain] = not present[chain, a], trial, log
        for k in range(sweep % 2, len(betas) - 1, 2):
            if np.log(np.random.random()) < (betas[k] - betas[k + 1]) * (logs[chains[k + 1]] - logs[chains[k]]):
                chains[k], chains[k + 1] = chains[k + 1], chains[k]
        if sweep >= 0 and present[chains[0]].sum() > deepest:
            counts[:-1] += present[chains[0]]
            counts[-1] += 1
    return counts
