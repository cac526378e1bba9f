"""A file's bytes, whether it lies on disk or in a zip archive, and whether or not it is gzipped."""

import errno
import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

from engine.errors import InputError
from engine.graphs.limits import MAX_ROW_BYTES, check_fits, check_row_bytes, check_unpacked

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_GZIP = b"\x1f\x8b"
CHUNK_BYTES = 16 << 20
_ENCRYPTED = 1
_COPY_AGAIN = "is cut short or damaged. Download or copy it again."


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None
    """Its name in the zip archive at `path`."""
    content: bytes | None = field(default=None, repr=False)
    """What came through a pipe, which can be read only once."""

    @property
    def name(self) -> str:
        return self.path.name if self.member is None else PurePosixPath(self.member).name

    def chunks(self, size: int, encoding: str | None = None) -> Generator[Any, None, None]:
        """The unpacked bytes, `size` at a time. With an encoding, whole lines of text with Unix line ends."""
        with _explain_errors("file" if self.member is None else "zip archive"), ExitStack() as stack:
            raw = stack.enter_context(self._open())
            start, packed = 0, raw.seek(0, os.SEEK_END)
            raw.seek(0)
            stream: Any = raw
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(raw))
                entry = check_entry(archive.getinfo(self.member))
                start, packed = entry.header_offset, entry.compress_size
                stream = stack.enter_context(archive.open(entry))
            if stream.peek(2).startswith(_GZIP):
                stack.enter_context(_explain_errors("gzip file"))
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            if encoding:
                stream = stack.enter_context(io.TextIOWrapper(stream, encoding, "surrogateescape"))
            unpacked = 0
            while chunk := stream.read(size):
                if encoding:
                    chunk += (rest := stream.readline(MAX_ROW_BYTES + 1))
                    check_row_bytes(len(rest))
                unpacked += len(chunk)
                # Judged by the share that is read, a bomb shows at once.
                check_unpacked(unpacked * max(1, packed / max(1, raw.tell() - start)), packed)
                yield chunk

    def start(self, size: int = 512) -> bytes:
        with closing(self.chunks(size)) as chunks:
            return next(chunks, b"")

    def read(self) -> bytes:
        return join_chunks(self.chunks(CHUNK_BYTES))

    def is_plain(self) -> bool:
        """Whether `path` holds just these bytes, so that it can be mapped or read in parts."""
        if self.member is not None or self.content is not None:
            return False
        with _explain_errors("file"), self._open() as raw:
            return raw.read(2) != _GZIP

    def members(self) -> list["File"]:
        """The files in this zip archive."""
        with _explain_errors("zip archive"), self._open() as raw, zipfile.ZipFile(raw) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
        return [File(self.path, name, self.content) for name in dict.fromkeys(names)]

    def find_sibling(self, name: str) -> "File | None":
        """The file of that name in the same folder, on disk or in the archive."""
        if self.member is None:
            path = self.path.with_name(name)
            return File(path) if os.path.isfile(path) else None  # noqa: PTH113 (this never raises)
        wanted = self.member.removesuffix(self.name) + name
        return next((file for file in self.members() if file.member == wanted), None)

    def _open(self) -> IO[bytes]:
        return self.path.open("rb") if self.content is None else io.BufferedReader(io.BytesIO(self.content))


def join_chunks(chunks: Iterable[bytes]) -> bytes:
    whole = io.BytesIO()
    for chunk in chunks:
        whole.write(chunk)
        check_fits(whole.tell())  # whoever parses it needs as much again
    return whole.getvalue()


def check_entry(entry: zipfile.ZipInfo) -> zipfile.ZipInfo:
    if entry.flag_bits & _ENCRYPTED:
        raise InputError("The zip archive needs a password. Unpack it, and give the result.")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("The zip archive is packed in an unusual way. Unpack it, and give the result.")
    check_unpacked(entry.file_size, entry.compress_size)
    return entry


@contextmanager
def _explain_errors(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"The {what} {_COPY_AGAIN}") from error
    except OSError as error:
        if isinstance(error, gzip.BadGzipFile) or error.errno in (None, errno.EINVAL):  # as from a wild seek
            raise InputError(f"The {what} {_COPY_AGAIN}") from error
        raise InputError(f"It cannot be opened: {error.strerror}.") from error
