"""The Feature Library. It uses only cpnbuild's public names, and is loaded like any other plugin."""

from cpnbuild_features.benchmark import ExponentialBenchmark
from cpnbuild_features.diseases import Disease, ExclusiveGroup
from cpnbuild_features.network_file import NetworkFile, Override, Target, Test
from cpnbuild_features.neuro import (
    CodedNames,
    DiffuseNeuropathy,
    Findings,
    LocalNerveLesion,
    MotorNerve,
    Muscle,
    Myasthenia,
    Myopathy,
    MyotonicDystrophy,
    Nerve,
    NerveSegment,
    Pathophysiology,
    Side,
    Trait,
)
from cpnbuild_features.signs import InteractionFactor, Sign

__all__ = [
    "CodedNames",
    "DiffuseNeuropathy",
    "Disease",
    "ExclusiveGroup",
    "ExponentialBenchmark",
    "Findings",
    "InteractionFactor",
    "LocalNerveLesion",
    "MotorNerve",
    "Muscle",
    "Myasthenia",
    "Myopathy",
    "MyotonicDystrophy",
    "Nerve",
    "NerveSegment",
    "NetworkFile",
    "Override",
    "Pathophysiology",
    "Side",
    "Sign",
    "Target",
    "Test",
    "Trait",
]
