"""A column of labels, as 1 for the class to find, 0 for any other, and `UNLABELLED`."""

import re
import unicodedata

import numpy as np
import pyarrow.compute as pc

from engine.errors import InputError
from engine.graphs.columns.values import MISSING, as_text, dictionary_codes
from engine.graphs.events import UNLABELLED
from engine.graphs.questions import AmbiguityError
from engine.graphs.table import Remarks, Table, quote, quote_some

_YES, _NO = {"1", "true", "yes", "y"}, {"0", "-1", "false", "no", "n"}
_MOST_CLASSES = 1000


def read_classes(table: Table, column: int, chosen: object, remarks: Remarks) -> tuple[np.ndarray, str]:
    """Each row's, and the name of the class to find."""
    codes, spelt = dictionary_codes(pc.fill_null(as_text(table.columns[column]), ""))
    where = table.label(column)
    if len(spelt) > _MOST_CLASSES:
        raise InputError(
            f"The labels in {where} have {len(spelt):,} values. Give --label a column of classes."
        )
    names = np.array(list(map(_tidy, spelt.to_pylist())))
    counts = {
        name: int(np.count_nonzero((names == name)[codes])) for name in sorted({*names.tolist()} - {""})
    }
    if len(counts) < 2:
        raise InputError(
            f"The labels in {where} are {quote_some([*counts]) + ' or ' if counts else 'all '}missing, and a "
            "classifier needs two classes. If an empty label means no, fill those in."
        )
    positive = _choose_positive(counts, where) if chosen is None else _tidy(str(chosen))
    if positive not in counts:
        raise InputError(f"--positive is {quote(chosen)}, but {where} holds {quote_some([*counts])}.")
    unlabelled = len(codes) - sum(counts.values())
    remarks.notes.append(
        f"The label is {where}, and the class to find {quote(positive)}, with {counts[positive]:,} events."
        + f" {unlabelled:,} have no label." * bool(unlabelled)
    )
    return np.where(names == "", UNLABELLED, names == positive).astype(np.int8)[codes], positive


def _tidy(label: str) -> str:
    """Empty if it is missing. "None" may be a class, as in "none" or "stolen card"."""
    label = re.sub(r"^(-?\d+)[.,]0+$", r"\1", unicodedata.normalize("NFKC", label).strip().casefold())
    return "" if label != "none" and re.match(MISSING, label) else label


def _choose_positive(counts: dict[str, int], where: str) -> str:
    if len(counts) == 2 and _NO & counts.keys() and (yes := _YES & counts.keys()):
        return yes.pop()
    if len(counts) == 2 and 2 * min(counts.values()) <= max(counts.values()):
        return min(counts, key=counts.__getitem__)
    raise AmbiguityError(
        f"The labels in {where} are {quote_some([*counts])}. Name the class to find with --positive; all "
        "others then count as negative.",
        "positive",
        tuple(counts),
    )
