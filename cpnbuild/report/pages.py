"""HTML from the tables and sentences that the terminal shows, so that both have the same numbers and words."""

from __future__ import annotations

import base64
import io
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple
from xml.etree import ElementTree

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from rich.console import RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from cpnbuild.errors import CpnError, printable
from cpnbuild.network import Network
from cpnbuild.report.drawing import LEGEND, default_unfolded, draw_svg

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BOXES_ON_A_PAGE = 30
_WIDEST_POINTS = 900
_OPTION_HINT = re.compile(r"; --top N shows more(?=\.\s*$)")


class Words(NamedTuple):
    text: str
    kind: str = "words"
    """`words`, `detail` or `heading`."""


class Grid(NamedTuple):
    title: str
    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[str | float, ...]]
    """A number is the length of a bar."""
    kind: str = "grid"


class Plot(NamedTuple):
    address: str
    caption: str
    kind: str = "plot"


class Drawing(NamedTuple):
    svg: Markup
    caption: str
    kind: str = "drawing"


Block = Words | Grid | Plot | Drawing
Part = RenderableType | Block


def render(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("cpnbuild.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["blocks"] = _blocks
    return environment


def _blocks(parts: Iterable[Part]) -> Iterator[Block]:
    for part in parts:
        if isinstance(part, Block):
            yield part
        elif isinstance(part, Table):
            columns = part.columns
            rows = list(zip(*(map(_cell, column.cells) for column in columns), strict=True))
            numeric = [column.justify == "right" for column in columns]
            if rows:
                yield Grid(str(part.title or ""), [str(column.header) for column in columns], numeric, rows)
        elif isinstance(part, Text) and part.style == "bold":
            yield Words(part.plain, "heading")
        elif words := _OPTION_HINT.sub("", str(part)).strip():
            yield Words(words, "detail" if str(part).startswith("  ") else "words")


def _cell(cell: RenderableType) -> str | float:
    return float(cell.completed) if isinstance(cell, ProgressBar) else str(cell)


def plot(figure: Figure, caption: str) -> Plot:
    """As an image, a plot keeps its styles to itself."""
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Plot("data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode(), caption)


def drawing(network: Network) -> Part:
    """Return a drawing folded to fit a page, or a line that says why there is none."""
    try:
        unfolded = default_unfolded(network, _BOXES_ON_A_PAGE)
        svg = draw_svg(network, unfolded)
        if _width(svg) > _WIDEST_POINTS:
            svg = min(svg, draw_svg(network, unfolded, downward=True), key=_width)
        return Drawing(Markup(svg), LEGEND)
    except CpnError as error:
        return f"The drawing is left out: {error}."


def _width(svg: str) -> float:
    return float(ElementTree.fromstring(svg).attrib["width"].removesuffix("pt"))


def sizes(network: Network) -> str:
    arcs = sum(len(variable.parents) for variable in network.values())
    counts = {"variable": len(network), "arc": arcs, "disease": len(network.diseases), "test": len(network.tests)}
    return ", ".join(counted(count, what) for what, count in counts.items())


def counted(count: int, what: str) -> str:
    return f"{count:,} {what}{'s' * (count != 1)}"
