"""A frozen Bayesian network: variables with their tables, roles and construction history."""

from cpnbuild.network.findings import Finding, Findings, Observation, observe, read_findings
from cpnbuild.network.layout import CaseColumn, CaseLayout, Code
from cpnbuild.network.network import MOST_VARIABLES, Network
from cpnbuild.network.variable import Correction, DiseaseRole, FindingRole, Scale, Setting, Step, Variable

__all__ = [
    "MOST_VARIABLES",
    "CaseColumn",
    "CaseLayout",
    "Code",
    "Correction",
    "DiseaseRole",
    "Finding",
    "FindingRole",
    "Findings",
    "Network",
    "Observation",
    "Scale",
    "Setting",
    "Step",
    "Variable",
    "observe",
    "read_findings",
]
