"""Handing a network to pgmpy as objects, which unlike its files keep every name and digit."""

from __future__ import annotations

from typing import Any

from cpnbuild.errors import CpnError
from cpnbuild.formats.nodes import check_dense
from cpnbuild.network import Network


def to_pgmpy(network: Network) -> Any:
    """Return a `pgmpy.models.DiscreteBayesianNetwork` with the same names, states and numbers."""
    check_dense(network)
    try:
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.models import DiscreteBayesianNetwork
    except ImportError:
        raise CpnError("to_pgmpy needs the pgmpy package; install it with: pip install pgmpy") from None
    import networkx

    model = DiscreteBayesianNetwork()
    model.name = network.name
    # pgmpy's own methods search for a cycle at each arc and for a duplicate at each table, in quadratic time.
    networkx.DiGraph.add_nodes_from(model, network)
    networkx.DiGraph.add_edges_from(model, ((parent, v.name) for v in network.values() for parent in v.parents))
    model.cpds.extend(
        TabularCPD(
            variable.name,
            len(variable.states),
            variable.table.dense().reshape(-1, len(variable.states)).T.copy(),
            evidence=list(variable.parents),
            evidence_card=list(variable.table.shape[:-1]),
            state_names={name: list(network[name].states) for name in (variable.name, *variable.parents)},
        )
        for variable in network.values()
    )
    return model
