"""Turns a file's bytes into UTF-8 text with Unix line ends."""

import codecs
import gzip
import zlib
from pathlib import Path

from engine.errors import InputError
from engine.graphs.table import Remarks

_GZIP = b"\x1f\x8b"
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet",
    b"PAR1\x15": "a Parquet file",
    b"\x93NUMPY": "a NumPy array",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"SQLite format": "a database or a profile",
}
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_CONTROLS = bytes([*range(1, 9), *range(14, 26), *range(28, 32)])
_SAVE_AS_TEXT = "Save its events as delimited UTF-8 text, such as CSV, plain or gzipped."


def read_text(path: Path, remarks: Remarks) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"It cannot be opened: {error.strerror}.") from error
    if data.startswith(_GZIP):
        try:
            data = gzip.decompress(data)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError("The gzip file is cut short or damaged. Download or copy it again.") from error
    for magic, what in _OTHER_FORMATS.items():
        if data.startswith(magic):
            raise InputError(f"It is {what}, not a list of events. {_SAVE_AS_TEXT}")
    data = _as_utf8(data, remarks).removeprefix(codecs.BOM_UTF8)
    if b"\0" in data or any(byte in data[:4096] for byte in _CONTROLS):
        raise InputError(f"It holds binary data, not text. {_SAVE_AS_TEXT}")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removesuffix(b"\x1a")  # DOS tools end a file with Ctrl-Z


def _as_utf8(data: bytes, remarks: Remarks) -> bytes:
    if data.isascii():
        return data
    marked = [name for mark, name in _MARKS.items() if data.startswith(mark)]
    for encoding in marked[:1] or ["UTF-8", "Windows-1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if encoding == "UTF-8":
            return data
        remarks.notes.append(f"The text is read as {encoding}.")
        return text.encode()
    raise InputError(f"It holds binary data, or text in an unknown encoding. {_SAVE_AS_TEXT}")
