"""Turns a file's bytes into UTF-8 text with Unix line ends."""

import re
from collections.abc import Generator

from engine.errors import InputError
from engine.graphs.formats.unpack import CHUNK_BYTES, File, join_chunks
from engine.graphs.table import Remarks

_UNPACK = "Unpack it, and give the result."
_SAVE = "Save its events as Parquet, or as delimited UTF-8 text such as CSV."
_OTHER_FORMATS = {
    rb"PK\x03\x04|\x1f\x8b": f"an archive within an archive. {_UNPACK}",
    rb"\xfd7zXZ|\x28\xb5\x2f\xfd|BZh\d1AY|7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]": (
        f"an archive, but neither zip nor plain gzip. {_UNPACK}"
    ),
    rb"\x93NUMPY": f"a NumPy array, which only --edge-features and --node-features take. {_SAVE}",
    rb"\x80[\x02-\x05]": f"a pickle, and those are never loaded. {_SAVE}",
    rb"\xd0\xcf\x11\xe0": f"a spreadsheet or a document. {_SAVE}",
    rb"ARROW1\0|\x89HDF": f"a Feather or HDF5 file. {_SAVE}",
    rb"SQLite format": f"a database or a profile, not a list of events. {_SAVE}",
}
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_WIDE_ENCODINGS = {
    rb"\xff\xfe\0\0|\0\0\xfe\xff": "UTF-32",
    rb"\xff\xfe|\xfe\xff": "UTF-16",
    rb"([\t-~]\0){4}": "UTF-16-LE",
    rb"(\0[\t-~]){4}": "UTF-16-BE",
}
_CONTROLS = re.compile(r"[\x01-\x08\x0e-\x19\x1c-\x1f]")
_BINARY = f"It holds binary data, or text in an unknown encoding. {_SAVE}"
_NOT_UTF8 = "Text that is not UTF-8 is read as Windows-1252."
_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or "\0" for byte in range(128, 256)}
"""For each byte that UTF-8 refuses. One encoding for the whole file would misread files that were joined."""


def read_text(file: File, remarks: Remarks) -> bytes:
    return join_chunks(text_blocks(file, CHUNK_BYTES, remarks))


def text_blocks(file: File, size: int, remarks: Remarks) -> Generator[bytes, None, None]:
    """Whole lines, about `size` bytes at a time."""
    start = file.start()
    for magic, what in _OTHER_FORMATS.items():
        if re.match(magic, start, re.DOTALL):
            raise InputError(f"It is {what}")
    wide = next((name for mark, name in _WIDE_ENCODINGS.items() if re.match(mark, start)), None)
    remarks.notes += [f"The text is read as {wide}."] if wide else []
    for index, text in enumerate(file.chunks(size, wide or "utf-8-sig")):
        try:
            block = text.encode()
        except UnicodeEncodeError:
            block = b"\0" if wide else text.translate(_WINDOWS_1252).encode()
            remarks.notes += [] if _NOT_UTF8 in remarks.notes else [_NOT_UTF8]
        if b"\0" in block or (not index and _CONTROLS.search(text, 0, 4096)):
            raise InputError(_BINARY)
        yield block.removesuffix(b"\x1a")  # DOS tools end a file with Ctrl-Z
