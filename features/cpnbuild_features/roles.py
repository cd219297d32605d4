"""The parameters that every disease, and every test, has in common."""

from __future__ import annotations

from pydantic import Field

from cpnbuild import CpnError, Feature, FindingRole, NonNegative


class Described(Feature):
    label: str = Field(default="", description="readable words to show in place of the name")
    description: str = ""


class Weighted(Described):
    weight: NonNegative = Field(default=1.0, description="how much getting it right matters when tests are chosen")


class Priced(Described):
    cost: NonNegative = Field(default=1.0, description="in any currency, the same throughout the site")
    available: bool = Field(default=True, description="whether this site can order it")
    group: str = Field(default="", description="a name shared by the tests of one blood draw or one needle")
    repeat_cost: NonNegative | None = Field(default=None, description="its cost once another test of its group is done")

    def role(self) -> FindingRole:
        if self.repeat_cost is not None and not self.group:
            raise CpnError("repeat_cost applies within a group of tests; name the group", self.where("repeat_cost"))
        if self.group and self.repeat_cost is None:
            raise CpnError("a test in a group needs a repeat_cost, for when another is done first", self.where("group"))
        return FindingRole(self.cost, self.available, self.group, self.repeat_cost)
