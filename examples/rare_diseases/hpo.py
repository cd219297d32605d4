"""A network of rare diseases from the Human Phenotype Ontology's files. See docs/rare-diseases.md.

A sign is present when a patient's record mentions it. Records mention few of a disease's signs, so the network's
probabilities are lower than the ontology's frequencies.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import cpnbuild
from cpnbuild import CpnError, Location, Probability
from cpnbuild_features import FrequencyTable, KnowledgeBase

MOST_BYTES = 256 * 2**20
COLUMNS = ("database_id", "disease_name", "qualifier", "hpo_id", "frequency", "aspect")
BANDS = {
    "HP:0040280": 1.0,  # obligate
    "HP:0040281": 0.895,  # very frequent, 80 to 99 %
    "HP:0040282": 0.545,  # frequent, 30 to 79 %
    "HP:0040283": 0.17,  # occasional, 5 to 29 %
    "HP:0040284": 0.025,  # very rare, 1 to 4 %
    "HP:0040285": 0.0,  # excluded
}
BAND_PATIENTS = 10
"""How many patients a band or a percentage is worth."""

Findings = dict[str, str | dict[str, float]]


@dataclass(frozen=True)
class Constants:
    """Every number of the model. None belongs to a particular disease or sign."""

    unstated: float = 0.5
    """The frequency of an annotation that gives none."""
    orphanet: float = 0.7
    """The weight of the annotations of an Orphanet disease with the same name."""
    few_signs: float = 5.0
    crowding: float = 1.0
    """A patient with n signs has each one mentioned at the rate (1 + n / few_signs) ** -crowding."""
    broader: float = 0.7
    """What is left of that rate at each step up the hierarchy."""
    narrower: float = 0.3
    """What is left of it one step down, before the children share it."""
    noise: float = 0.1
    flattening: float = 0.75
    """A sign's baseline is noise * (its mean probability over the diseases) ** flattening."""
    near_miss: float = 0.05
    """The weight of a present sign's parent as evidence. It halves at each further step."""
    exclusion: float = 0.25
    """The weight of an excluded sign; at 1 it is a hard finding."""


CHOSEN = Constants()


class Hpo(KnowledgeBase):
    """The OMIM diseases and their signs. `file` is the folder that holds hp.obo and phenotype.hpoa."""

    exclusive: bool = True
    total_prevalence: Probability | None = 1.0

    def table(self) -> FrequencyTable:
        return Annotations(self.file).table()


class Ontology:
    """The terms of hp.obo."""

    def __init__(self, folder: Path) -> None:
        path, text = _read(folder, "hp.obo")
        version = re.search(r"^data-version: *(\S+)", text, re.M)
        self.version = version[1] if version else "of unknown version"
        self.names: dict[str, str] = {}
        self.parents: dict[str, list[str]] = {}
        self.replacements: dict[str, list[str]] = {}
        self.alternatives: dict[str, list[str]] = {}
        self._steps: dict[str, dict[str, int]] = {}
        for stanza in re.findall(r"^\[Term\].*\n((?:[^\[\n].*\n|\n)*)", text + "\n", re.M):
            tags = defaultdict(list)
            for tag, value in re.findall(r"^(\w+): *(.*\S)", stanza, re.M):
                tags[tag].append(value if tag == "name" else value.split()[0])
            for term in tags["id"]:
                if "true" in tags["is_obsolete"]:
                    self.alternatives[term] = tags["consider"]
                    self.replacements[term] = tags["replaced_by"] or self.replacements.get(term, [])
                else:
                    self.names[term], self.parents[term] = (tags["name"] or [term])[0], tags["is_a"]
                    for merged in tags["alt_id"]:
                        self.replacements[merged] = self.replacements.get(merged) or [term]
        if not self.names or any(parent not in self.names for each in self.parents.values() for parent in each):
            raise CpnError(f"{path} is not a whole ontology in OBO format; download it again")

    def steps_up(self, term: str) -> dict[str, int]:
        """Return a term and its ancestors, with the fewest steps to each."""
        if term not in self._steps:
            steps = self._steps[term] = {term: 0}
            for parent in self.parents[term]:
                for ancestor, count in list(self.steps_up(parent).items()):
                    steps[ancestor] = min(count + 1, steps.get(ancestor, count + 1))
        return self._steps[term]

    def title(self, term: str) -> str:
        return f"{term} ({self.names[term]})" if term in self.names else term

    def current(self, term: str, warn: Callable[[str], None]) -> str | None:
        """Return a term or its one replacement. Anything but a current term is named in a warning."""
        if term in self.names:
            return term
        if term not in self.replacements:
            warn(f"{term} is unknown to the ontology {self.version}, and is left out")
            return None
        newer = self.replacements[term]
        if len(newer) == 1 and newer[0] in self.names:
            warn(f"{term} is obsolete; its replacement {self.title(newer[0])} is used")
            return newer[0]
        options = cpnbuild.listing(map(self.title, newer or self.alternatives[term]), "or")
        warn(f"{term} is obsolete, and is left out" + (f"; consider {options}" if options else ""))
        return None

    def findings(
        self,
        present: Iterable[str],
        excluded: Iterable[str],
        baselines: Mapping[str, float],
        warn: Callable[[str], None],
        constants: Constants = CHOSEN,
    ) -> Findings:
        """Return a record as findings on the signs of a network, which are the keys of `baselines`."""
        seen, denied = (
            sorted({term for given in dict.fromkeys(terms) if (term := self.current(given, warn))})
            for terms in (present, excluded)
        )
        if both := [self.title(term) for term in seen if term in denied]:
            raise CpnError(f"conflict: {cpnbuild.listing(both)} cannot be both present and excluded")
        for term in seen + denied:
            if not any(ancestor in baselines and self.parents[ancestor] for ancestor in self.steps_up(term)):
                warn(f"{self.title(term)} is not a sign of any disease, and is left out")
                seen, denied = ([other for other in terms if other != term] for terms in (seen, denied))
        if not seen:
            raise CpnError("no known sign is present, so there is nothing to rank by")

        implied = {ancestor for term in seen for ancestor, count in self.steps_up(term).items() if count}
        steps: dict[str, int] = {}
        for term in sorted(set(seen) - implied):
            for ancestor, count in self.steps_up(term).items():
                steps[ancestor] = min(count, steps.get(ancestor, count))
                if ancestor in denied:
                    warn(
                        f"conflict: {self.title(ancestor)} is excluded, but {self.title(term)} is present and "
                        "implies it; the exclusion is left out"
                    )
        findings: Findings = {
            term: {"absent": 1.0, "present": 1 - constants.exclusion} for term in denied if term in baselines
        }
        for term, count in steps.items():
            if term in baselines:
                # This multiplies a disease's odds by 1 + weight * (its likelihood ratio), so a miss costs little.
                weight = constants.near_miss / 2 ** (count - 1)
                findings[term] = {"absent": 1.0, "present": 1 + weight / baselines[term]} if count else "present"
        return findings


class Annotations:
    """The signs of each OMIM disease in phenotype.hpoa, with those of the Orphanet disease of the same name."""

    def __init__(self, folder: Path) -> None:
        self.ontology = ontology = Ontology(folder)
        names: dict[str, str] = {}
        counts: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)
        for disease, name, term, affected, examined in _rows(folder, ontology):
            names.setdefault(disease, name)
            before = counts[disease].get(term, (0, 0))
            counts[disease][term] = before[0] + affected, before[1] + examined
        self.diseases = sorted(disease for disease in names if disease.startswith("OMIM:"))
        twins = {_words(name): disease for disease, name in sorted(names.items()) if disease.startswith("ORPHA:")}
        rows = [
            (number, term, source != disease, affected, examined)
            for number, disease in enumerate(self.diseases)
            for source in (disease, twins.get(_words(names[disease]), ""))
            for term, (affected, examined) in counts[source].items()
            if affected or not examined  # A sign that was looked for and never found is no sign of the disease.
        ]
        if not rows:
            raise CpnError(f"phenotype.hpoa in {folder} has no signs of OMIM diseases; download it again")
        diseases, terms, self._borrowed, self._affected, self._examined = map(np.array, zip(*rows, strict=True))
        self.signs = sorted({ancestor for term in set(terms.tolist()) for ancestor in ontology.steps_up(term)})
        self.labels = {name: names.get(name) or ontology.names.get(name, name) for name in self.diseases + self.signs}

        numbers, width = {sign: number for number, sign in enumerate(self.signs)}, len(self.diseases)
        pairs, self._pair = np.unique(np.searchsorted(self.signs, terms) * width + diseases, return_inverse=True)
        signs, self._diseases = np.divmod(pairs, width)
        self._up, above, self._steps = _spread(
            signs, [{numbers[term]: count for term, count in ontology.steps_up(sign).items()} for sign in self.signs]
        )
        above = above * width + self._diseases[self._up]
        spread = np.bincount(np.unique(above) // width)
        shares: list[dict[int, float]] = [{} for _ in self.signs]
        for sign, child in numbers.items():
            for parent in map(numbers.__getitem__, ontology.parents[sign]):
                shares[parent][child] = spread[child] / spread[parent]
        self._down, below, self._shares = _spread(signs, shares)
        links, link = np.unique(np.r_[above, below * width + self._diseases[self._down]], return_inverse=True)
        self._link_above, self._link_below = np.split(link, [len(above)])
        self._link_signs, self._link_diseases = np.divmod(links, width)

    def stated(self, constants: Constants = CHOSEN) -> NDArray[np.float64]:
        """Return the frequency of each annotated pair, shrunk towards a half by Laplace's rule of succession."""
        shrunk = np.where(self._examined, (self._affected + 1) / (self._examined + 2), constants.unstated)
        frequencies = np.zeros(len(self._diseases))
        np.maximum.at(frequencies, self._pair, np.where(self._borrowed, constants.orphanet * shrunk, shrunk))
        return frequencies

    def table(self, constants: Constants = CHOSEN) -> FrequencyTable:
        """Return the probability that a record mentions each sign, for each disease. The links are sorted by sign."""
        stated = self.stated(constants)
        expected_signs = np.bincount(self._diseases, stated)[self._diseases]
        rates = stated * (1 + expected_signs / constants.few_signs) ** -constants.crowding
        count = len(self._link_signs)
        upward = np.bincount(self._link_above, rates[self._up] * constants.broader**self._steps, count)
        downward = np.bincount(self._link_below, rates[self._down] * constants.narrower * self._shares, count)
        frequencies = -np.expm1(-np.maximum(upward, downward))
        # One more mention over all diseases keeps the rarest signs from deciding alone.
        means = (np.bincount(self._link_signs, frequencies) + 1) / (len(self.diseases) + 1)
        baselines = constants.noise * means**constants.flattening
        return FrequencyTable(
            self.diseases,
            self.signs,
            self._link_diseases,
            self._link_signs,
            frequencies,
            baselines=dict(zip(self.signs, baselines.tolist(), strict=True)),
            labels=self.labels,
            synonyms={sign: (self.labels[sign],) for sign in self.signs},
        )


def _spread(
    signs: NDArray[np.int64], relatives: list[dict[int, float]]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """Return, for each relative of each of these signs: the sign's place, the relative and its value."""
    sizes = np.array([len(each) for each in relatives])
    places = np.repeat(np.arange(len(signs)), sizes[signs])
    entries = np.arange(len(places)) + (np.cumsum(sizes)[signs] - np.cumsum(sizes[signs]))[places]
    others = np.array([other for each in relatives for other in each], np.int64)
    return places, others[entries], np.array([value for each in relatives for value in each.values()], float)[entries]


def _words(name: str) -> tuple[str, ...]:
    """Return what "Gaucher disease, type 1" and "Type 1 Gaucher disease" share."""
    return tuple(sorted(word for word in re.findall(r"\w+", name.casefold()) if word != "type"))


def _read(folder: Path, name: str) -> tuple[Path, str]:
    for path in (folder / name, folder / f"{name}.gz"):
        if path.is_file():
            return path, cpnbuild.read_text(path, MOST_BYTES)
    raise CpnError(f"{folder} is not a folder that holds {name} or {name}.gz; download it from https://hpo.jax.org")


def _rows(folder: Path, ontology: Ontology) -> Iterator[tuple[str, str, str, float, float]]:
    """Yield each annotation of a sign: disease, its name, term, patients affected and patients examined."""
    path, text = _read(folder, "phenotype.hpoa")
    lines = ((row, line) for row, line in enumerate(text.split("\n"), 1) if line.strip() and line[0] != "#")
    header = [title.strip() for title in next(lines, (0, ""))[1].split("\t")]
    if missing := [title for title in COLUMNS if title not in header]:
        raise CpnError(f"{path} has no column named {cpnbuild.listing(missing, 'or')}; download a current release")
    columns = [header.index(title) for title in COLUMNS]
    for row, line in lines:
        cells = line.split("\t")
        try:
            if len(cells) <= max(columns):
                raise CpnError(f"there are {len(cells)} cells, and the header has {len(header)}")
            disease, name, qualifier, term, frequency, aspect = [cells[column].strip() for column in columns]
            if aspect == "P":
                affected, examined = (0, BAND_PATIENTS) if qualifier == "NOT" else _counts(frequency)
                if term not in ontology.names:
                    newer = cpnbuild.listing(map(ontology.title, ontology.replacements.get(term, ())), "or")
                    state = "obsolete in" if term in ontology.replacements else "unknown to"
                    replaced = f", replaced by {newer}" if newer else ""
                    raise CpnError(f"{term} is {state} hp.obo{replaced}; take both files from one release")
                yield disease, name, term, affected, examined
        except CpnError as error:
            raise CpnError(f"row {row}: {error}", Location(str(path), row)) from None


def _counts(frequency: str) -> tuple[float, float]:
    """Return a frequency as patients affected and examined. An empty one is 0 of 0."""
    affected, examined = math.nan, BAND_PATIENTS
    if not frequency:
        return 0, 0
    if frequency in BANDS:
        affected = BANDS[frequency] * examined
    elif match := re.fullmatch(r"(\d{1,9}) */ *(\d{1,9})", frequency):
        affected, examined = int(match[1]), int(match[2])
    elif match := re.fullmatch(r"(\d+(?:\.\d+)?) *%", frequency):
        affected = float(match[1]) / 100 * examined
    if not (examined and affected <= examined):
        raise CpnError(f"cannot read the frequency {frequency}; write a share such as 3/7 or 43%, or a frequency term")
    return affected, examined
