"""Finds a table's header below any titles, and gives its columns the names that periroi uses."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

MAX_COLUMNS = 1000
_LOOK_AHEAD = 20  # Rows below one that could be the header, among which a better one may be.
_NOTE = re.compile(r"[(\[:].*|_[mflr]/[mflr]$")  # As in "Gender (M/F)", "Sex: M or F" and "Eye L/R".


class Header(NamedTuple):
    """The row `number`, from 1, as it is `spelt` and as periroi `names` it. The highest `merit` is the header."""

    number: int
    spelt: list[str]
    names: list[str]
    merit: tuple[int, ...]


@dataclass(frozen=True)
class Columns:
    """What a reader looks for.

    Attributes:
        is_header: Whether a row of names has the columns that are required.
        needs: Describes those, for a message.
        aliases: The names that the reader knows, each with the one that it stands for. One is replaced
            unless the table has its replacement too, and the first here wins.
    """

    is_header: Callable[[Collection[str]], bool]
    needs: str
    aliases: Mapping[str, str]

    def find_header(self, rows: Iterable[Sequence[str]]) -> Header | None:
        """Return the row with the most known names. A title such as "Name, Eye study" has fewer."""
        spellings = {_bare(name): name for name in self.aliases.values()}
        spellings |= {_bare(alias): name for alias, name in self.aliases.items()}
        found: list[Header] = []
        empty_rows = set()
        for number, row in enumerate(rows, 1):
            if found and number > found[0].number + _LOOK_AHEAD:
                break
            spelt = trimmed(row)
            if not spelt:
                empty_rows.add(number)
            names = _names(spelt, spellings)
            if self.is_header([name for name in names if name]):
                known = sum(name in spellings.values() for name in names)
                looks_like_data = any(name[:1].isdigit() for name in names)
                found.append(Header(number, spelt, names, (known - looks_like_data,)))

        def weighed(header: Header) -> Header:
            has_rows_below = header.number + 1 not in empty_rows
            return header._replace(merit=(*header.merit, has_rows_below, -header.number, len(header.names)))

        return max(map(weighed, found), key=lambda header: header.merit, default=None)


def known(*names: str) -> dict[str, str]:
    """Return aliases for names that have no others. They are then found with a note, as in "score (cosine)"."""
    return {name: name for name in names}


def column_name(text: str) -> str:
    """Return the spelling that periroi uses for a column: "File Name" is file_name.

    A leading ^ or * goes too, as polars would read such a name as a pattern.
    """
    return re.sub(r"[\s_-]+", "_", text.strip().strip("'#^*").strip().lower())


def trimmed(row: Sequence[str]) -> list[str]:
    """Return a row up to its last filled cell. Excel can pad one with thousands of empty cells."""
    length = len(row)
    while length and not row[length - 1].strip():
        length -= 1
    return [*row[:length]]


def _names(spelt: list[str], spellings: Mapping[str, str]) -> list[str]:
    names = [column_name(cell) for cell in spelt]
    bare = [_bare(name) for name in names]
    for spelling in sorted(spellings.keys() & bare, key=[*spellings].index):
        if spellings[spelling] not in names:
            names[bare.index(spelling)] = spellings[spelling]
    return names


def _bare(name: str) -> str:
    """Return a name's letters and digits, without any note."""
    return re.sub(r"[\W_]", "", _NOTE.sub("", unicodedata.normalize("NFKC", name)))
