"""cpnbuild and its peers behind one interface, one thread each.

Each takes a network, and returns a function from findings to every unobserved variable's marginal, by name.
"""

from functools import partial

import numpy as np

import cpnbuild


def ours(network):
    engine = cpnbuild.Engine(network, method="junction-tree")

    def answer(findings):
        posterior = engine.posterior(findings)
        return {name: posterior.array(name) for name in network if name not in findings}

    return answer


def to_pyagrum(network):
    """Build it in memory, since pyAgrum reads files in single precision."""
    import pyagrum

    model = pyagrum.BayesNet()
    for name, variable in network.items():
        model.add(pyagrum.LabelizedVariable(name, "", list(variable.states)))
    for name, variable in network.items():
        for parent in reversed(variable.parents):
            model.addArc(parent, name)
        model.cpt(name).fillWith(variable.table.dense().ravel().tolist())
    return model


def pyagrum_engine(kind):
    def compiled(network):
        import pyagrum

        model = to_pyagrum(network)
        engine = getattr(pyagrum, kind)(model)
        engine.setNumberOfThreads(1)

        def answer(findings, model=model):  # the engine does not keep its model alive
            engine.setEvidence({name: network[name].index(state) for name, state in findings.items()})
            engine.makeInference()
            return {name: engine.posterior(name).toarray() for name in network if name not in findings}

        return answer

    return compiled


def bayesian_cpp(network, tree):
    import bayesian

    handles = {name: bayesian.Variable(number, name, len(network[name].states)) for number, name in enumerate(network)}
    potentials = [
        bayesian.Potential(
            [handles[each] for each in (*variable.parents, name)], variable.table.dense().ravel().tolist()
        )
        for name, variable in network.items()
    ]
    engine = (bayesian.JunctionTree if tree else bayesian.Inference)(potentials)

    def answer(findings):
        evidence = {handles[name]: network[name].index(state) for name, state in findings.items()}
        if tree:
            engine.set_evidence(evidence)
        ask = engine.marginal if tree else lambda query: engine.conditional_given(query, evidence)
        return {name: np.array(ask([handles[name]]).probabilities()) for name in network if name not in findings}

    return answer


def pgmpy(network):
    from pgmpy.inference import VariableElimination

    engine = VariableElimination(network.to_pgmpy())

    def answer(findings, names=network):
        return {
            name: engine.query([name], findings, show_progress=False).values for name in names if name not in findings
        }

    return answer


ENGINES = {
    "cpnbuild": ours,
    "pyAgrum lazy": pyagrum_engine("LazyPropagation"),
    "pyAgrum Shafer-Shenoy": pyagrum_engine("ShaferShenoyInference"),
    "bayesian-cpp tree": partial(bayesian_cpp, tree=True),
    "bayesian-cpp elimination": partial(bayesian_cpp, tree=False),
    "pgmpy": pgmpy,
}


def random_patients(network, count, share, seed=0):
    """Return patients drawn from the network, each with a random share of its leaves observed."""
    rng, cases = np.random.default_rng(seed), cpnbuild.sample_cases(network, count, seed, hidden=True)
    parents = {parent for variable in network.values() for parent in variable.parents}
    leaves = [name for name in network if name not in parents]
    size = max(1, round(share * len(leaves)))
    return [
        {leaves[number]: patient[leaves[number]] for number in np.sort(rng.choice(len(leaves), size, replace=False))}
        for patient in map(cases.findings, range(count))
    ]
