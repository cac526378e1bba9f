"""Keeps names from users and files as text, since Streamlit reads Markdown in nearly every string."""

import re

from engine.profile.legible import legible

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, emoji, icons and arrows are found after escapes are undone, so an invisible joiner breaks them up.
_FOUND_LATER = re.compile(
    r"(?<=:)(?=\S) | (?<=www)(?=\.) | (?<=\S)(?=@) | (?<=[-<>~])(?=[-=>]+(\s|$))", re.IGNORECASE | re.VERBOSE
)


def escape(text: str) -> str:
    """Markdown that shows `text` as it is, on one line."""
    joined = _FOUND_LATER.sub("\N{WORD JOINER}", " ".join(legible(text).split()))
    return _PUNCTUATION.sub(r"\\\g<0>", joined)


def code(text: str) -> str:
    """A code span. `st.code` would make the browser load a highlighter of 1.5 MB before the first chart."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(legible(text).splitlines())} {fence}"
