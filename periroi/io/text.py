"""Reads a user's file, and turns its bytes into text."""

import locale
from pathlib import Path

from periroi.errors import PeriroiError
from periroi.io.memory import usable_memory

MAX_BYTES = 8_000_000_000
_MEMORY_PER_BYTE = 3  # Reading a manifest peaks at this many times its file's size.
_EXAMINED_BYTES = 2**25
# What Excel and Notepad write: Unicode, or a code page of Windows.
UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_CODE_PAGES = ("cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "cp949", "gb18030")
# A few names cannot tell these from the Western page, so one counts only on a machine that uses it.
_LOCAL_CODE_PAGES = ("cp1250", "cp1254", "cp1257", "cp1258", "cp874", "cp950")


def read_bytes(path: Path) -> bytes:
    """Read a file that is within the size limit, and that memory can hold as a table."""
    try:
        size = path.stat().st_size
        if size > MAX_BYTES:
            raise PeriroiError(f"{path} is larger than the limit of {MAX_BYTES // 10**9} GB.")
        if size * _MEMORY_PER_BYTE > (usable := usable_memory()):
            raise PeriroiError(
                f"Reading {path} takes about {size * _MEMORY_PER_BYTE / 1e9:.1f} GB of memory, and there is "
                f"{usable / 1e9:.1f} GB. Give the command more, or remove rows or columns."
            )
        return path.read_bytes()
    except OSError as error:
        raise PeriroiError(f"Cannot read {path}: {error.strerror}.") from None


def encoding_of(data: bytes) -> str:
    """Name the encoding that a file was saved in."""
    if data.isascii() and b"\0" not in data:  # As most manifests are. chardet would take a tenth of a second.
        return "ascii"
    import chardet

    encodings = {*UNICODE, *_CODE_PAGES} | ({locale.getencoding()} & {*_LOCAL_CODE_PAGES})
    found = chardet.detect(data, max_bytes=_EXAMINED_BYTES, include_encodings=encodings)["encoding"]
    return (found or "utf-8").lower()


def decoded(data: bytes, encoding: str, path: Path) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PeriroiError(
            f'{path}, line {line} is not {encoding} text. Save it again as UTF-8 (in Excel, "CSV UTF-8").'
        ) from None


def read_text(path: Path) -> str:
    data = read_bytes(path)
    return decoded(data, encoding_of(data), path)
