"""Finds results by the words that their rows show."""

import string
import unicodedata
from collections.abc import Iterable
from typing import Any

from workbench.store.library import Entry

_KINDS = {"kernels": "kernels", "kernel": "kernels", "trace": "trace", "traces": "trace"}
_AROUND_WORDS = string.punctuation + "“”‘’·…"


def matches(entry: Entry[Any], shown: Iterable[str], search: str) -> bool:
    """Every word must be found. One that names a kind of result finds that kind, or a name that has it."""
    name, text = _plain(entry.name), _plain(" ".join(shown))
    words = (word.strip(_AROUND_WORDS) or word for word in _plain(search).split())
    return all(
        word in name or (_KINDS[word] == entry.kind.kind if word in _KINDS else word in text)
        for word in words
    )


def _plain(text: str) -> str:
    """Pasted text may bring invisible characters, and other spellings of the same letter."""
    letters = unicodedata.normalize("NFKC", text).casefold()
    return letters if letters.isascii() else "".join(c for c in letters if unicodedata.category(c) != "Cf")
