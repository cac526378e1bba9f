"""The public graphs that can be asked for by name. Nothing here touches the network."""

import functools
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from engine.util.files import find_shipped, home

MIRROR_VARIABLE = "DGNN_MIRROR"
"""Names the URL of a folder that holds the publishers' files, to be asked in their place."""


@dataclass(frozen=True, kw_only=True)
class PublicGraph:
    name: str
    description: str
    credit: str
    url: str
    """The publisher's."""
    bytes: int
    """Of the download; it may be rounded."""
    nodes: int
    events: int
    edge_features: int
    aliases: tuple[str, ...] = ()

    @property
    def file_name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def size(self) -> str:
        one_digit_before_the_point = len(str(self.bytes)) % 3 == 1
        return decimal(self.bytes, precision=int(one_digit_before_the_point))

    def address(self) -> str:
        """Where a download would come from."""
        mirror = os.environ.get(MIRROR_VARIABLE)
        return f"{mirror.rstrip('/')}/{self.file_name}" if mirror else self.url

    def path(self) -> Path:
        """Where its file is kept, or is to be put."""
        return home("downloads") / self.file_name

    def is_cached(self) -> bool:
        """If so, naming it downloads nothing."""
        return os.path.lexists(self.path())


@functools.cache  # one drawing of a page asks dozens of times
def catalogue_entries(section: str) -> dict[str, dict[str, Any]]:
    text = (find_shipped("sample_graphs") / "catalogue.toml").read_text(encoding="utf-8")
    return tomllib.loads(text)[section]


def public_graphs() -> dict[str, PublicGraph]:
    return {
        name: PublicGraph(name=name, **{**entry, "aliases": tuple(entry.get("aliases", ()))})
        for name, entry in catalogue_entries("public").items()
    }


def public_graph(name: str) -> PublicGraph | None:
    """In any case, with or without hyphens. A file's name never matches, so a wrong path fetches nothing."""
    for graph in public_graphs().values():
        if _plain(name) in map(_plain, (graph.name, *graph.aliases)):
            return graph
    return None


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()
