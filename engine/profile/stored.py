"""What profiles of every kind share: where they came from, and how they are saved and read."""

import os
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from engine.profile.checks import build
from engine.profile.database import Table, write_meta, writing
from engine.profile.run import Machine

COMPARISON = "compare"
"""The kind of a file that names none."""


@dataclass(kw_only=True, eq=False)
class StoredProfile:
    kind: ClassVar[str]
    tables: ClassVar[Mapping[str, Table]]
    """The fields that are tables of the file. The others are rows of its `meta`."""

    machine: Machine
    """Of an imported trace, only the GPU is known: `cpu` and `platform` are empty, and `cores` is 0."""
    created: str
    """When it was measured, in ISO 8601 and UTC; or imported, if a trace does not say."""
    command: str
    """The command or call that repeats it."""
    warnings: list[str]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the profile whole, or leave any file at `path` as it was."""
        facts = {key: value for key, value in vars(self).items() if key not in self.tables}
        with writing(path) as database:
            write_meta(database, facts if self.kind == COMPARISON else {"kind": self.kind, **facts})
            for name, table in self.tables.items():
                table.write(database, name, getattr(self, name))

    @classmethod
    def read(cls, database: sqlite3.Connection, meta: dict[str, Any]) -> Self:
        return build(cls, meta | {name: table.read(database, name) for name, table in cls.tables.items()})
