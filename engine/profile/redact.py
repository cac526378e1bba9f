"""Takes a user's data out of what enters a profile or a report, which people pass on."""

import re
from collections.abc import Mapping
from typing import Any

_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
"""The reader puts whatever it takes from a file through `quote`. A column's name may be an id too."""
_BARE_TIMES = re.compile(
    r"(?<=Times such as )\d+|(?<=The times, )\S+ to [^\s,]+|(?<=label\(s\) between ).*?(?=, have no rows)"
)
"""Stored profiles of format 1 give these without quotes."""
_FAILURE = re.compile(r"(The run .+? failed\.)(.*)", re.DOTALL)
_CAUSE = re.compile(
    r"(Worker \d+ failed: )?"
    r"(The (host|GPU) (ran out of|has too little) memory|There is no room on the disk"
    r"|The model's output is not finite from batch \d+ on"
    r"|(The stage \w+ failed,|It failed) (at line \d+ of \S+ )?with \w+"
    r"|Worker \d+ (died with (signal|exit code) \d+|died or froze|hung))"
)
"""An exception's own text can hold anything, so only these words of ours are kept."""


def redact(warning: str) -> str:
    if failure := _FAILURE.fullmatch(warning):
        cause = _CAUSE.match(failure[2].lstrip())
        return f"{failure[1]} {cause[0]}." if cause else failure[1]
    return _BARE_TIMES.sub("…", _QUOTED.sub("'…'", warning))


def redact_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Two options hold values of the file."""
    lists_labels = options.get("snapshot_order") not in (None, "listed")
    hidden = {"snapshot_order": "LABELS"} if lists_labels else {}
    return {**options, **hidden, **({} if options.get("positive") is None else {"positive": "CLASS"})}
