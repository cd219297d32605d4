"""Diagnosis, test ranking and simulated work-ups. They see only roles, so they run on every network."""

from cpnbuild.diagnosis.clinic import NO_ROLES
from cpnbuild.diagnosis.differential import Candidate, Diagnosis, NextTest, diagnose
from cpnbuild.diagnosis.patients import sample_patient
from cpnbuild.diagnosis.simulation import Strategy, WorkUp, WorkUpStep, simulate

__all__ = [
    "NO_ROLES",
    "Candidate",
    "Diagnosis",
    "NextTest",
    "Strategy",
    "WorkUp",
    "WorkUpStep",
    "diagnose",
    "sample_patient",
    "simulate",
]
