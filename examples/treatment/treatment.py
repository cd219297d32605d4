"""A feature of the user's own. Use it with `cpnbuild build treated.cpn --features treatment.py -o treated.bif`."""

from cpnbuild import Builder, Feature, Node, Prior, Probability, Ref, Term
from cpnbuild_features import Disease, Sign


class Treatment(Feature):
    """A drug that, when taken, masks some signs of one disease."""

    uptake: Probability
    against: Ref[Disease]
    masks: tuple[Ref[Sign], ...]
    log_odds: float = -2.0
    taken = Node()

    def build(self, net: Builder) -> None:
        net.define(self.taken, ("no", "yes"), Prior([1 - self.uptake, self.uptake]))
        for sign in self.masks:
            net.influence(sign.observed, Term(self.log_odds, when=(self.taken, self.against.present)))
