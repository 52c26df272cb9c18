"""The one scaffold for reports: a single HTML file that needs no network.

A report is `page(title, blocks)`. Text given to any block is escaped, and stays text in a figure.
"""

import colorsys
import io
import math
import re
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from stream_ee.reports.terms import terms_in

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MORE_COLOURS = ("#882255", "#999933", "#332288", "#888888", "#8c510a")
GREY = "#6b7280"
PAGE_WIDTH = 7.2
"""Inches: both columns of a journal's page, so that a saved figure needs no scaling."""

matplotlib.style.use(Path(__file__).with_name("report.mplstyle"))

_CHARACTERS_AN_INCH, _HANDLE = 18, 9
"""In a legend, whose sample of a line is as wide as so many characters."""
_TEMPLATES = Environment(loader=PackageLoader("stream_ee.reports", "."), autoescape=True)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


class Block(NamedTuple):
    kind: str
    content: Any


def colours(number: int) -> list[str]:
    """So many colours, no two alike. Past seven, some are Paul Tol's, and past twelve a rainbow."""
    if number <= len(listed := [*COLOURS, *_MORE_COLOURS]):
        return listed[:number]
    hues = (colorsys.hsv_to_rgb(n / number, 0.9, 0.55 + 0.35 * (n % 2)) for n in range(number))
    return list(map(to_hex, hues))


def heading(text: str) -> Block:
    """Starts a section, which the page lists at its top."""
    return Block("heading", text)


def subheading(text: str) -> Block:
    return Block("subheading", text)


def paragraph(text: str) -> Block:
    return Block("paragraph", text)


def notice(text: str) -> Block:
    """Something that the reader must not miss."""
    return Block("notice", text)


def bullets(items: Iterable[str]) -> Block:
    return Block("bullets", list(items))


def tiles(figures: Iterable[tuple[str, str, str]]) -> Block:
    """Headline figures, each a label, a value and a line of detail."""
    return Block("tiles", list(figures))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> Block:
    """Columns that hold only figures are aligned to the right."""
    cells = [[number(cell) if _is_number(cell) else str(cell) for cell in row] for row in rows]
    numeric = [
        column > 0 and all(re.match(r"[-−+<>≥]? ?\d|–$|$", row[column]) for row in cells)
        for column in range(len(header))
    ]
    return Block("table", {"header": header, "rows": cells, "numeric": numeric, "caption": caption})


def _is_number(cell: object) -> bool:
    return cell is None or isinstance(cell, int | float)


def number(value: Any, style: str = ".3f") -> str:
    """A figure for reading, or a dash where it is undefined."""
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:,}" if isinstance(value, int) else format(value, style)


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p)


def wrapped(text: str, width: int) -> str:
    """A name in lines of about so many characters. Cutting it short could make it another's."""
    return textwrap.fill(text, width)


def legend(drawing: Figure, key: Mapping[str, Any]) -> None:
    """Puts the key above the panels, in as many columns as fit, and makes room for it."""
    room = int(drawing.get_figwidth() * _CHARACTERS_AN_INCH)
    labels = [wrapped(label, max(room // 2 - _HANDLE, 60)) for label in key]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(room // (longest + _HANDLE), len(labels)))
    # Matplotlib drops a label that begins with an underscore.
    labels = [f" {label}" if label.startswith("_") else label for label in labels]
    drawing.legend(
        key.values(), labels, loc="outside upper center", ncols=columns, handlelength=2.8
    )
    lines = sum(label.count("\n") + 1.3 for label in labels)
    drawing.set_figheight(drawing.get_figheight() + 0.1 + 0.12 * math.ceil(lines / columns))


def new_figure(
    rows: int = 1, columns: int = 1, height: float = 2.8, width: float = PAGE_WIDTH, **options: Any
) -> tuple[Figure, Any]:
    """A figure in the reports' style, and its axes as a flat array."""
    drawing = Figure(figsize=(width, height), layout="constrained")
    return drawing, drawing.subplots(rows, columns, squeeze=False, **options).ravel()


def lowest_panels(grid: Any, used: int, columns: int) -> Any:
    """Hides the spare panels, and gives the lowest of each column, which shows the ticks."""
    for axes in grid[used:]:
        axes.set_visible(False)
    for axes in (lowest := grid[max(used - columns, 0) : used]):
        axes.tick_params(labelbottom=True)
    return lowest


def figure(drawing: Figure, name: str, caption: str = "", modelled: bool = True) -> Block:
    """Inline SVG with a link that saves it as `name`.svg. `modelled`: it shows a model's work."""
    name = re.sub(r"\W+", "-", name).strip("-")
    share = min(1, drawing.get_figwidth() / PAGE_WIDTH)
    content = {"drawing": drawing, "name": name, "caption": caption, "share": share}
    return Block("figure", content | {"modelled": modelled})


def page(
    title: str,
    blocks: Iterable[Block],
    subtitle: str = "",
    simulated: bool = False,
    real_data: bool = False,
    figures: Path | None = None,
    with_terms: bool = True,
) -> str:
    """The whole file. Write it as UTF-8. With `real_data`, only the model can be `simulated`.

    Each figure is also saved in the folder `figures`, as SVG and as PDF.
    """
    if figures:
        figures.mkdir(parents=True, exist_ok=True)
    blocks = list(_with_unique_names(blocks))
    return _TEMPLATES.get_template("report.html").render(
        title=title,
        subtitle=subtitle,
        simulated=simulated,
        real_data=real_data,
        blocks=blocks,
        terms=terms_in(" ".join(map(_wording, blocks))) if with_terms else {},
        svg=partial(_svg, figures),
        version=version("stream-ee"),
    )


def _wording(block: Block) -> str:
    """Its own words, and a figure's labels. A table's rows are left out, as they can be many."""
    kind, content = block
    if kind == "figure":
        labels = (f"{each.get_xlabel()} {each.get_ylabel()}" for each in content["drawing"].axes)
        return " ".join([content["caption"], *labels])
    return " ".join([*content["header"], content["caption"]]) if kind == "table" else str(content)


def _with_unique_names(blocks: Iterable[Block]) -> Iterator[Block]:
    """A second figure called `channels` becomes `channels-2`."""
    seen: Counter[str] = Counter()
    for kind, content in blocks:
        if kind == "figure":
            seen[name := content["name"]] += 1
            content = content | {"name": f"{name}-{seen[name]}" if seen[name] > 1 else name}
        yield Block(kind, content)


def _svg(folder: Path | None, drawing: Figure, name: str, stamp: str) -> Markup:
    if stamp:
        # The word must travel with a figure that is saved on its own.
        if (
            isinstance(engine := drawing.get_layout_engine(), ConstrainedLayoutEngine)
            and not drawing.get_supxlabel()
        ):
            strip = 0.11 / drawing.get_figheight()
            engine.set(rect=(0, strip, 1, 1 - strip))
        drawing.text(0.995, 0.004, stamp, ha="right", va="bottom", color=GREY, size=7)
    svg = io.StringIO()
    with warnings.catch_warnings():
        # The reader's browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        drawing.savefig(
            svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    text = _NOT_IN_XML.sub("", svg.getvalue())
    if folder:
        (folder / f"{name}.svg").write_text(text, encoding="utf-8")
        drawing.set_layout_engine("none")  # It is laid out already.
        drawing.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
    return Markup(text[text.index("<svg") :])
