"""One colour a stage, shared by every chart, export and NVTX range."""

import zlib

# Stages that move data are blue to teal and those that compute are yellow to red, since most colour-blind
# readers keep that contrast. Within a family they differ in lightness. `sync` is a light green, which no
# other resembles, with or without colour blindness.
STAGE_COLOURS = {
    "plan": "#A3A3A3",
    "fetch": "#7CC8F5",
    "read": "#1565C0",
    "relay": "#8F8BF0",
    "update": "#EBD43F",
    "write": "#0A9184",
    "embed": "#EA8410",
    "backward": "#BA3A0A",
    "sync": "#9BE08A",
    "step": "#8E3552",
}
SPAN_COLOURS = {**STAGE_COLOURS, "forward": "#F0A93B", "disk": "#46566E"}
"""Those of the stages, of a kernel profile's forward pass, and of reading features from disk."""

# For any other name: from Okabe and Ito's and Paul Tol's palettes for colour-blind readers.
_OTHER_COLOURS = (
    "#999933",
    "#56B4E9",
    "#009E73",
    "#F0E442",
    "#0072B2",
    "#D55E00",
    "#CC79A7",
    "#AA3377",
    "#99DDCC",
)
_NAMED = {**SPAN_COLOURS, "replay": "#4C9F70"}


def span_colour(name: str) -> str:
    """A built-in stage's own colour. Any other name has one too, the same in every process."""
    digest = zlib.crc32(name.encode(errors="replace"))
    return _NAMED.get(name) or _OTHER_COLOURS[digest % len(_OTHER_COLOURS)]


def argb(colour: str) -> int:
    """A "#RRGGBB" colour as NVTX takes it, opaque."""
    return 0xFF000000 | int(colour.removeprefix("#"), 16)
