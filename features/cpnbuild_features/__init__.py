"""The Feature Library. It uses only cpnbuild's public names, and is loaded like any other plugin."""

from cpnbuild_features.diseases import Disease, ExclusiveGroup
from cpnbuild_features.network_file import NetworkFile, Override, Target, Test
from cpnbuild_features.signs import InteractionFactor, Sign

__all__ = [
    "Disease",
    "ExclusiveGroup",
    "InteractionFactor",
    "NetworkFile",
    "Override",
    "Sign",
    "Target",
    "Test",
]
