"""Keeps names from users and files as text, in Streamlit's Markdown and in the names of downloads."""

import hashlib
import re

from engine.profile.legible import legible

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, emoji, icons and arrows are found after escapes are undone, so an empty span breaks them up.
# Unlike an invisible character, it is not copied with the text.
_FOUND_LATER = re.compile(
    r"(?<=:)(?=\S) | (?<=www)(?=\.) | (?<=\S)(?=@) | (?<=[-<>~])(?=[-=>]+(?:\s|$))",
    re.IGNORECASE | re.VERBOSE,
)
BREAK = ":gray[]"
_STEM_BYTES = 180  # of a name's 255, which leaves room for a suffix and the browser's numbering


def escape(text: str) -> str:
    """Markdown that shows `text` as it is, on one line."""
    pieces = _FOUND_LATER.split(" ".join(legible(text).split()))
    return BREAK.join(_PUNCTUATION.sub(r"\\\g<0>", piece) for piece in pieces)


def escape_with_code(text: str) -> str:
    """For a sentence of the engine's, which puts commands in backticks. Those become code spans."""
    pieces = re.split(r"(?:^| )`([^`]+)`", text)
    return "".join(
        f" {code(piece)}" if at % 2 else " " * piece.startswith(" ") + escape(piece)
        for at, piece in enumerate(pieces)
    )


def file_stem(*names: str) -> str:
    """For a download: letters, digits and hyphens, which any file system and shell take as they are."""
    whole = "-".join(re.findall(r"\w+(?:(?<=\d)\.\d+)?", legible(" ".join(names)))) or "result"
    if len(data := whole.encode()) <= _STEM_BYTES:
        return whole
    return f"{data[:_STEM_BYTES].decode(errors='ignore')}-{hashlib.sha256(data).hexdigest()[:6]}"


def code(text: str) -> str:
    """A code span. `st.code` would make the browser load a highlighter of 1.5 MB before the first chart."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(legible(text).splitlines())} {fence}"
