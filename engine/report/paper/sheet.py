"""One column of a paper: its size, its fonts, and how names are set in it."""

import io
import re
import textwrap
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH_INCHES = 3.33
"""A column of ACM's and USENIX's templates, and a little under IEEE's."""
LINE_INCHES = 0.118
LINE_CHARACTERS = 58
INK, RULE = "#222222", "#D5D7DA"

_FONT = "DejaVu Sans"  # it comes with matplotlib, so every machine draws the same figure
_STYLE = {
    "font.size": 7,
    "font.sans-serif": [_FONT, "Helvetica", "Arial"],
    "pdf.fonttype": 42,  # TrueType; publishers refuse the default, Type 3
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "dgnn",
    "text.parse_math": False,  # a dollar sign in a name is not mathematics
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "grid.color": RULE,
    "grid.linewidth": 0.4,
    "hatch.linewidth": 0.5,
    "xtick.major.width": 0.6,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "legend.handlelength": 1.1,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "legend.labelspacing": 0.25,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.3,
}
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_LEGEND_CHARACTERS = 26
_NO_BREAK = "\N{NO-BREAK SPACE}"
_DRAWING = threading.Lock()  # matplotlib's settings are global, and the app exports from several threads


class Sheet:
    def __init__(self, format: str) -> None:
        self.figure = Figure(figsize=(WIDTH_INCHES, 0.42), layout="constrained")
        self._format = format

    def text(self, name: str, width: int = LINE_CHARACTERS, lines: int = 3) -> str:
        """A name, wrapped. A character that the file cannot hold is spelt as its code, not lost."""
        spelt = "".join(each if self._holds(each) else ascii(each)[1:-1] for each in " ".join(name.split()))
        if lines == 1:
            return spelt if len(spelt) <= width else spelt[: width - 1] + "…"
        joined = re.sub(r" (?=\d)", _NO_BREAK, spelt)  # a number stays with the word that it follows
        wrapped = textwrap.fill(joined, width, break_on_hyphens=False, max_lines=lines, placeholder="…")
        return wrapped.replace(_NO_BREAK, " ")

    def axes(self, inches: float, title: str) -> Axes:
        """The one plot, whose values run along x."""
        self._grow(inches)
        axes = self.figure.add_subplot(xlabel=title)
        axes.grid(axis="x")
        return axes

    def rows(self, names: Sequence[str], title: str) -> Axes:
        """A plot whose y is a position in `names`, with the first at the top."""
        labels = [self.text(name, 22, 4) for name in names]
        lines = max(label.count("\n") + 1 for label in labels)
        axes = self.axes(len(names) * (lines * LINE_INCHES + 0.06), title)
        axes.set_yticks(range(len(names)), labels)
        axes.set_ylim(len(names) - 0.5, -0.5)
        return axes

    def legend(self, entries: Mapping[str, Artist], width: int = _LEGEND_CHARACTERS, lines: int = 1) -> None:
        labels = [self.text(name, width, lines) for name in entries]
        wrapped = sum(label.count("\n") for label in labels)
        columns = max(1, min(5, (LINE_CHARACTERS + 4) // (max(map(len, labels)) + 5)))
        self._grow((-(-len(labels) // columns) + wrapped) * LINE_INCHES + 0.06)
        self.figure.legend(list(entries.values()), labels, loc="outside upper center", ncols=columns)

    def note(self, words: str) -> None:
        """Small print at the foot, for whatever the figure leaves out."""
        note = self.text(words, 68, 8)
        self._grow((note.count("\n") + 1) * 0.1 + 0.04)
        self.figure.supxlabel(note, x=0.01, ha="left", fontsize=6, color="#555555")

    def _grow(self, inches: float) -> None:
        self.figure.set_figheight(self.figure.get_figheight() + inches)

    def _holds(self, character: str) -> bool:
        font = font_manager.get_font(font_manager.findfont(_FONT))
        return character.isprintable() and (self._format == "svg" or font.get_char_index(ord(character)) != 0)


@contextmanager
def drawing(path: Path, format: str) -> Iterator[Sheet]:
    """Save what the block draws. No window opens, and the user's own matplotlib settings play no part."""
    with _DRAWING, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's viewer finds a font that has it
        sheet = Sheet(format)
        yield sheet
        # By way of memory: on a full disk, the PDF writer hides the cause behind an error of its own.
        sheet.figure.savefig(drawn := io.BytesIO(), format=format, metadata=_UNDATED[format])
    path.write_bytes(drawn.getvalue())
