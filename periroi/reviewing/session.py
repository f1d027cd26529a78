"""One review of a data set. corrections.csv is the only truth: it is read before each change, and written after."""

import threading
from pathlib import Path
from typing import NamedTuple

import filelock
import polars as pl

from periroi.cropping.corrections.table import OWN_COLUMNS, Cells, parse_corrections, read_corrections
from periroi.data.folder import CORRECTIONS, RECORD, corrections_hash
from periroi.errors import PeriroiError
from periroi.io.files import replacing, stamp_of
from periroi.io.tables import ROW, write_table
from periroi.reviewing.detections import Detections
from periroi.reviewing.edits import Change, Edit
from periroi.reviewing.state import Owner, State, owner_of

_LOCK = ".corrections.lock"
_LOCK_SECONDS = 10


class _Step(NamedTuple):
    change: Change
    before: list[Cells]


class Session:
    """Threads may share it. They hold `lock` while they use a photo's pixels."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()
        self._completing = threading.Lock()
        self._path = folder / CORRECTIONS
        self._is_closed = False
        self._steps: list[_Step] = []
        self._stamp = stamp_of(folder / RECORD)
        self._hash = corrections_hash(folder)
        self._state = State(Detections(folder), read_corrections(self._path))

    @property
    def changes(self) -> int:
        return len(self._steps)

    def state(self) -> State:
        """Return the data set as it is now. Another tab, command or program may have changed it."""
        with self.lock:
            stamp = stamp_of(self.folder / RECORD)
            file_hash = corrections_hash(self.folder)
            if (stamp, file_hash) != (self._stamp, self._hash):
                detections = self._state.detections if stamp == self._stamp else Detections(self.folder)
                self._state = State(detections, read_corrections(self._path))
                self._stamp = stamp
                self._hash = file_hash
            return self._state

    def complete(self) -> None:
        """Do the slow part of `Detections`, while the page goes on being served."""
        with self._completing:
            self.state().detections.complete()
        with self.lock:
            self._state = State(self.state().detections, read_corrections(self._path))

    def edit(self, edit: Edit) -> Change:
        with self.lock, self._file_lock():
            state = self.state()
            change = edit.change(state)
            before = _rows_of(change.owner, state)
            if change.rows != before:
                self._save(change.owner, change.rows, state)
                self._steps.append(_Step(change._replace(rows=_rows_of(change.owner, self.state())), before))
            return change

    def undo(self) -> Change:
        """Take back the last change, and return it."""
        with self.lock, self._file_lock():
            if not self._steps:
                raise PeriroiError("There is nothing to undo. Restore removes a photo's earlier corrections.")
            state = self.state()
            change, before = self._steps[-1]
            if _rows_of(change.owner, state) != change.rows:
                self._steps.pop()
                raise PeriroiError(f"Its rows in {CORRECTIONS} have changed since, so this stays: {change.told}.")
            self._save(change.owner, before, state)
            self._steps.pop()
            return change

    def close(self) -> None:
        """Wait for a change that is being saved, and take no more."""
        with self.lock:
            self._is_closed = True

    def _file_lock(self) -> filelock.BaseFileLock:
        """It keeps two reviews of one data set from losing each other's changes."""
        if self._is_closed:
            raise PeriroiError("The review has finished. Start periroi review again.")
        return filelock.FileLock(self.folder / _LOCK, timeout=_LOCK_SECONDS)

    def _save(self, owner: Owner, own: list[Cells], state: State) -> None:
        """Write the file with an owner's rows replaced, unless it would then contradict itself."""
        owners = [*map(owner_of, state.written)]
        rows = [correction.cells for correction in state.written if owner_of(correction) != owner]
        place = owners.index(owner) if owner in owners else len(rows)
        rows[place:place] = own
        if not rows:
            self._path.unlink(missing_ok=True)
            return
        table = _table(rows)
        State(state.detections, parse_corrections(table.with_row_index(ROW, 2), self._path))
        with replacing(self._path, durable=True) as partial:
            write_table(table, partial)


def _rows_of(owner: Owner, state: State) -> list[Cells]:
    return [correction.cells for correction in state.of(owner)]


def _table(rows: list[Cells]) -> pl.DataFrame:
    used = dict.fromkeys(["source", "side", "subject", "drop", *(name for row in rows for name in row)])
    columns = dict.fromkeys([*(name for name in OWN_COLUMNS if name in used), *used], pl.String)
    return pl.DataFrame([[row.get(name, "") for name in columns] for row in rows], columns, orient="row")
