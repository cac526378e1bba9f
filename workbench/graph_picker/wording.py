"""The reader's remarks in the app's terms: they name flags, and a page has fields."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.graphs.options import FILE_OPTIONS
from engine.graphs.questions import AmbiguityError
from workbench.store.readings import Reading

LABELS = {
    "columns": "Columns",
    "rows": "Rows",
    "bipartite": "Kinds of node",
    "header": "First row",
    "snapshot_order": "Order of the snapshots",
    "date_order": "Order of a date",
    "decimal": "Decimal mark",
    "delimiter": "Delimiter",
    "missing": "Missing values",
    "member": "File in the zip or folder",
    "features": "Feature columns",
    "edge_features": "Edge features",
    "node_features": "Node features",
    "random_edge_features": "Random edge features",
    "label": "Label",
    "positive": "Class to find",
    "signals": "Signals",
    "signal_columns": "Columns of the signals",
    "signal_header": "First row of the signals",
}
"""The field for each reading option."""
READING_BUTTON = "Columns and reading"
ROLES = {"src": "Source", "dst": "Destination", "time": "Time", "snapshot": "Snapshot", "weight": "Weight"}
CHOICES = ("bipartite", "date_order", "decimal", "missing", "delimiter", "header", "signal_header")
"""The options that have a few fixed values."""
_ANSWERS: dict[tuple[str, object], str] = {
    ("bipartite", True): "Two kinds",
    ("bipartite", False): "One kind",
    ("header", True): "A header",
    ("header", False): "An edge",
    ("signal_header", True): "Ids",
    ("signal_header", False): "Values",
    ("date_order", "none"): "Plain numbers",
    ("missing", "drop"): "Leave out their rows",
    ("missing", "fill"): "Fill features with their mean",
}

# A flag, perhaps with a value. What is quoted comes from the user's file, and is matched only to be skipped.
_FLAG = re.compile(
    r"""(?<!\w)(?:'[^']*'|"[^"]*")|(?:\b(?P<verb>[Pp])ass\ )?(?<!\S)--(?P<option>[a-z-]*[a-z])
    (?:\ (?P<value>\w+=[^\s]*[^\s.,;]|(?:\w+-first|point|comma|semicolon|tab|bar|blank|drop|fill)\b))?""",
    re.VERBOSE,
)


def answer_words(option: str, value: object) -> str:
    return _ANSWERS.get((option, value), str(value).replace("-", " ").capitalize() or "Ask if in doubt")


def describe_reading(reading: Reading) -> list[str]:
    """A phrase for each option."""

    def value_words(option: str, value: Any) -> str:
        if option in FILE_OPTIONS:
            return Path(value).name
        if option in CHOICES:
            return answer_words(option, value).lower()
        return f"{value:,}" if isinstance(value, int) else value

    return [f"{LABELS[option]}: {value_words(option, value)}" for option, value in reading.items()]


def with_fields(remark: str, others: Mapping[str, str] | None = None) -> str:
    """With a field's label in place of its flag. `others` label options beside those of reading."""
    labels = {**LABELS, **(others or {})}

    def field(found: re.Match[str]) -> str:
        label = labels.get((found["option"] or "").replace("-", "_"))
        if label is None:
            return found[0]
        verb = {"P": "Use ", "p": "use "}.get(found["verb"], "")
        return f"{verb}“{label}: {found['value']}”" if found["value"] else f"{verb}“{label}”"

    return _FLAG.sub(field, remark)


def in_short(error: InputError, file: Path, how_to_answer: str) -> str:
    """A refusal with the file's name for its path. A question ends where its flags would begin."""
    message = str(error).replace(str(file), file.name)
    if not isinstance(error, AmbiguityError):
        return with_fields(message)
    question = message.removeprefix(f"Cannot read {file.name}. ")
    flag_at = next((found.start() for found in _FLAG.finditer(question) if found["option"]), len(question))
    before = question[:flag_at].rpartition(". ")[0]
    return f"{before}. {how_to_answer}" if before else with_fields(question)
