"""What the user can do on the page, and the rows of corrections.csv that each edit leaves."""

from abc import abstractmethod
from typing import Annotated, Literal, NamedTuple

import msgspec

from periroi.cropping.corrections.table import Cells, is_label
from periroi.data.columns import CORNERS, LANDMARKS
from periroi.data.values import PERSONAL, clean_label
from periroi.datasets.names import match_subjects
from periroi.errors import PeriroiError
from periroi.geometry import Side
from periroi.reviewing.photos import ShownPhoto
from periroi.reviewing.state import Owner, State

Text = Annotated[str, msgspec.Meta(max_length=200, pattern=r"^[^\x00-\x1f]*\Z")]
Coordinate = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
Corners = tuple[Coordinate, Coordinate, Coordinate, Coordinate]


class Change(NamedTuple):
    """All the `rows` that an owner is to have, and how to tell the user of it."""

    owner: Owner
    rows: list[Cells]
    told: str


class _Edit(msgspec.Struct, tag_field="action", tag=str.lower, forbid_unknown_fields=True):
    @abstractmethod
    def change(self, state: State) -> Change:
        """Raises a PeriroiError that says why it cannot be done."""


class Accept(_Edit):
    source: str
    doubt: Literal["crop", "rejection", "copy", "subject"]

    def change(self, state: State) -> Change:
        photo = ShownPhoto(state, self.source)
        accepted = {self.doubt}.union(*(row.accepted for row in photo.corrections))
        return _of_photo(photo, "", {"accepted": " ".join(sorted(accepted))}, f"Accepted {self.source}")


class Drop(_Edit):
    source: str
    side: Side | Literal[""] = ""
    drop: bool = True

    def change(self, state: State) -> Change:
        what = f"the {self.side} eye of {self.source}" if self.side else self.source
        told = f"Dropped {what}" if self.drop else f"Kept {what}"
        return _of_photo(ShownPhoto(state, self.source), self.side, {"drop": "yes" if self.drop else ""}, told)


class Move(_Edit):
    source: str
    side: Side
    corners: Corners

    def change(self, state: State) -> Change:
        photo = ShownPhoto(state, self.source)
        corners = named_corners(self.corners)
        photo.moved_eyes({self.side: corners})  # It refuses corners that give no crop.
        cells = {name: str(value) for name, value in corners.items()}
        return _of_photo(photo, self.side, cells, f"Placed the {self.side} eye of {self.source}")


class Relabel(_Edit):
    source: str
    column: str
    value: Text

    def change(self, state: State) -> Change:
        photo = ShownPhoto(state, self.source)
        if self.column not in label_columns(state):
            raise PeriroiError(f"{self.column!r} is not one of the data set's labels.")
        value = _subject(self.value, state) if self.column == "subject" else self.value.strip()
        if not value:
            raise PeriroiError(f"Type the {self.column}, or 'unknown'.")
        if self.column in PERSONAL and photo.subject:
            told = f"Gave {photo.subject} the {self.column} {value}"
            return _of_person(state, photo.subject, {self.column: value}, told)
        return _of_photo(photo, "", {self.column: value}, f"Gave {self.source} the {self.column} {value}")


class Merge(_Edit):
    subject: str
    into: Text

    def change(self, state: State) -> Change:
        person = state.person(self.subject)
        into = _subject(self.into, state)
        if not clean_label("subject", into):
            raise PeriroiError("Type the id to keep.")
        if into == person:
            raise PeriroiError(f"These photos are under {into} already.")
        return _of_person(state, person, {"merge_into": into}, f"Merged {person} into {into}")


class Distinguish(_Edit):
    subject: str
    other: Text

    def change(self, state: State) -> Change:
        rows = [row.cells for row in state.of(_person(state, self.subject)) if row.differs_from != self.other]
        rows.append({"subject": self.subject, "differs_from": self.other})
        return Change(Owner(person=self.subject), rows, f"Accepted {self.subject} and {self.other} as two people")


class Restore(_Edit):
    source: str = ""
    person: str = ""

    def change(self, state: State) -> Change:
        return Change(Owner(self.source, self.person), [], f"Removed the corrections of {self.source or self.person}")


Edit = Accept | Drop | Move | Relabel | Merge | Distinguish | Restore


def named_corners(corners: Corners) -> dict[str, float]:
    """Name the corners, at the precision that manifests store."""
    return {name: round(value, 2) for name, value in zip(CORNERS, corners, strict=True)}


def label_columns(state: State) -> list[str]:
    return [name for name in state.rows.columns if is_label(name) and not name.startswith("#")]


def _subject(typed: str, state: State) -> str:
    """Return the id that is meant: a known one, however it was spelt, or else a new one."""
    name = typed.strip()
    return state.person(match_subjects([name], {*state.subjects(), *state.merges}, "the page").get(name, name))


def _person(state: State, subject: str) -> Owner:
    if state.person(subject) not in state.subjects():
        raise PeriroiError(f"The data set has no subject {subject!r}. Relabel the photo first.")
    return Owner(person=subject)


def _of_photo(photo: ShownPhoto, side: str, cells: Cells, told: str) -> Change:
    """The user has seen the photo as it is now, so its rows are for these bytes. Landmarks for other bytes go."""
    rows = [
        (row.side, _without(row.cells, LANDMARKS) if row in photo.outdated else row.cells) for row in photo.corrections
    ]
    rows_cells = _with_cells(rows, {"source": photo.source}, side, cells)
    source_hash = {"source_hash": photo.source_hash} if photo.source_hash else {}
    return Change(Owner(photo.source), [row | source_hash for row in _filled(rows_cells, "source")], told)


def _of_person(state: State, subject: str, cells: Cells, told: str) -> Change:
    owner = _person(state, subject)
    rows = [(row.side, row.cells) for row in state.of(owner)]
    return Change(owner, _filled(_with_cells(rows, {"subject": subject}, "", cells), "subject"), told)


def _with_cells(rows: list[tuple[str, Cells]], name: Cells, side: str, cells: Cells) -> list[Cells]:
    """Put cells into the row of one side. They leave any other row of that side, and for "" those of all sides."""
    result = [_without(row, cells) if side in ("", own) else row for own, row in rows]
    sides = [own for own, _ in rows]
    if side not in sides:
        return [*result, name | {"side": side} | cells]
    result[sides.index(side)] |= cells
    return result


def _without(row: Cells, columns: Cells | tuple[str, ...]) -> Cells:
    return {name: cell for name, cell in row.items() if name not in columns}


def _filled(rows: list[Cells], name: str) -> list[Cells]:
    """Leave out empty cells, and the rows that then only name their owner."""
    rows = [{column: cell for column, cell in row.items() if cell} for row in rows]
    return [row for row in rows if row.keys() - {name, "side", "source_hash"}]
