"""What the reader refuses to attempt. Each limit is far above real use, and is checked before the work."""

from engine.errors import InputError
from engine.util.resources import WORTH_ASKING_BYTES, free_bytes

MAX_ROWS = 2**31 - 1
MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 64 << 20
MAX_RATIO = 200
"""Of unpacked to packed size. Lists of events reach about 10, and 60 with columns of zeros."""
ANY_RATIO_BYTES = 256 << 20
"""What unpacks to less than this may have any ratio."""

_BYTES_A_ROW = 28  # the least that the arrays of an event take, while they are being made


def check_unpacked(unpacked: float, packed: int) -> None:
    if unpacked > max(ANY_RATIO_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"Its {packed:,} bytes would unpack to about {unpacked / 2**20:,.0f} MiB, and the limit is "
            f"{MAX_RATIO} times the packed size. If you trust it, unpack it yourself and give the result."
        )


def check_columns(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Put each event on a line of its "
            "own, and give wide features as a .npy file, with --edge-features."
        )


def check_row_bytes(size: int) -> None:
    if size > MAX_ROW_BYTES:
        raise InputError(
            f"A row is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. Put each event on a line of its "
            "own, and look for a quote that is never closed."
        )


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"It has more than the limit of {MAX_ROWS:,} rows. Take a part of it with --rows.")
    check_fits(rows * _BYTES_A_ROW)


def check_fits(size: int, remedy: str = "Take a part of it with --rows, or use a larger machine.") -> None:
    """Linux grants any allocation, and kills the process that then uses it. So ask first."""
    if size >= WORTH_ASKING_BYTES and size > (free := free_bytes()):
        raise InputError(
            f"It does not fit in memory: it needs at least {size / 2**30:,.1f} GiB more, and "
            f"{free / 2**30:,.1f} GiB are free. {remedy}"
        )
