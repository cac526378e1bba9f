"""Turns a file's bytes into UTF-8 text with Unix line ends."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from engine.errors import InputError
from engine.graphs.formats.unpack import File
from engine.graphs.limits import check_row_bytes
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
_CONTROLS = bytes([*range(1, 9), *range(14, 26), *range(28, 32)])
_BINARY = f"It holds binary data, or text in an unknown encoding. {_SAVE}"
_NOT_UTF8 = re.compile("[\udc80-\udcff]+")


def read_text(file: File, remarks: Remarks) -> bytes:
    return b"".join(text_blocks([file.read()], remarks))


def text_blocks(chunks: Iterable[bytes], remarks: Remarks) -> Iterator[bytes]:
    """About a block for each chunk. All but the last end with a line end."""
    try:
        for index, block in enumerate(_whole_lines(_narrowed(iter(chunks), remarks))):
            if b"\0" in block or (not index and any(byte in block[:4096] for byte in _CONTROLS)):
                raise InputError(_BINARY)
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            yield block if block.isascii() else _as_utf8(block, remarks)
    except UnicodeDecodeError as error:
        raise InputError(_BINARY) from error


def _narrowed(chunks: Iterator[bytes], remarks: Remarks) -> Iterator[bytes]:
    """Without a byte-order mark, and in an encoding whose line ends are single bytes."""
    first = next(chunks, b"")
    for magic, what in _OTHER_FORMATS.items():
        if re.match(magic, first, re.DOTALL):
            raise InputError(f"It is {what}")
    wide = next((name for start, name in _WIDE_ENCODINGS.items() if re.match(start, first)), None)
    if wide is None:
        return chain([first.removeprefix(codecs.BOM_UTF8)], chunks)
    remarks.notes.append(f"The text is read as {wide}.")
    return (text.removeprefix("\ufeff").encode() for text in codecs.iterdecode(chain([first], chunks), wide))


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    held = next(chunks, b"")
    for chunk in chunks:
        # A carriage return at the very end may be half of a line end.
        end = held.rfind(b"\n") + 1 or held.rfind(b"\r", 0, -1) + 1
        if end:
            yield held[:end]
        check_row_bytes(len(held) - end)
        held = held[end:] + chunk
    yield held.removesuffix(b"\x1a")  # DOS tools end a file with Ctrl-Z


def _as_utf8(block: bytes, remarks: Remarks) -> bytes:
    """What is not UTF-8 is Windows-1252. So a name is read alike in every block, and in joined files."""
    try:
        block.decode()
    except UnicodeDecodeError:
        note = "Text that is not UTF-8 is read as Windows-1252."
        if note not in remarks.notes:
            remarks.notes.append(note)
        if block.decode(errors="ignore").isascii():
            return block.decode("cp1252").encode()
        return _NOT_UTF8.sub(
            lambda run: run[0].encode(errors="surrogateescape").decode("cp1252"),
            block.decode(errors="surrogateescape"),
        ).encode()
    return block
