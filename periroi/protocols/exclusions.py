"""Works out whom an --exclude names, and who in a manifest they are."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.data.folder import MANIFEST, find_manifest
from periroi.data.identity import identities, named_only, people, same_people
from periroi.data.origins import read_traced
from periroi.data.values import LABEL_ALIASES, VAGUE_SUBJECTS
from periroi.errors import PeriroiError
from periroi.io.files import digest, relative
from periroi.io.headers import Columns
from periroi.io.tables import read_columns, read_lines
from periroi.io.workbooks import is_workbook, read_sheets
from periroi.protocols.folder import DEFAULT_NAME, find_protocol, identities_in, split_files
from periroi.protocols.settings import SPLITS
from periroi.wording import command, count, some

_ID_COLUMNS = LABEL_ALIASES | dict.fromkeys(("subjects", "people", "ids", *VAGUE_SUBJECTS), "subject")
_ID_TABLE = Columns(lambda names: "subject" in names, "a subject column", _ID_COLUMNS)
_TITLE_ROWS = 20


class Exclusion(NamedTuple):
    """The people named, as `identities`, and the files that name them.

    An empty population fits any. `dataset` is the NAME of a NAME:split or NAME-subjects.
    """

    text: str
    rows: pl.DataFrame
    files: list[Path]
    dataset: str = ""

    def fingerprint(self) -> str:
        """A hash that changes when other people are named."""
        return digest(people(self.rows).write_csv().encode())

    def portable(self, folder: Path) -> str:
        """The text as protocol.json keeps it: a file is named by its path from the protocol's folder."""
        return relative(self.files[0], folder) if self.files and not self.dataset else self.text


def read_exclusion(text: str, manifests: Path, base: Path = Path()) -> Exclusion:
    """Resolve a file (from `base`), NAME:train|val|test|all, NAME-subjects, NAME, or ids with commas between."""
    path = base / text
    if os.path.isfile(path):
        return Exclusion(text, _read_file(path), [path])
    if match := re.fullmatch(r"(.{2,}|[^/\\]):([^:/\\]*)", text):
        return _of_dataset(text, match[1], match[2].lower(), manifests)
    if match := re.fullmatch(r"(.+)-subjects", text):
        return _of_dataset(text, match[1], "subjects", manifests)
    if os.path.isfile(manifests / text / MANIFEST) or os.path.isfile(path / MANIFEST):
        return _of_dataset(text, text, "all", manifests)
    if re.search(r"[/\\]|\.(csv|txt|tsv|xlsx?|ods)$", text, re.IGNORECASE):
        raise PeriroiError(
            f"--exclude {text}: there is no such file. A split is named as NAME:test, or by its CSV file."
        )
    return Exclusion(text, named_only([name.strip() for name in text.split(",")]), [])


def apply_exclusions(name: str, rows: pl.DataFrame, exclusions: Sequence[Exclusion], manifests: Path) -> pl.DataFrame:
    """Return the people who must stay out. Each exclusion must fit somebody, and enough must remain."""
    everybody = people(rows)
    named = [_excluded_people(rows, exclusion, manifests) for exclusion in exclusions]
    excluded = people(pl.concat([everybody.clear(), *named]))
    _check_enough_remain(name, everybody.height, everybody.height - excluded.height, exclusions, manifests)
    return excluded


def _excluded_people(rows: pl.DataFrame, exclusion: Exclusion, manifests: Path) -> pl.DataFrame:
    gone = same_people(rows, exclusion.rows)
    if gone.height:
        return gone
    ours = people(rows)
    named = people(exclusion.rows)
    here = _examples(ours)
    theirs = _examples(named)
    if not named.height:
        why = "it holds no subject. Name a split that has people, such as NAME:all"
    elif not exclusion.files:
        why = f"it is no file, NAME:split or NAME-subjects, and the subjects here are {here}"
    elif set(named["population"]).isdisjoint(["", *ours["population"]]):
        again = command("crop", "PHOTOS", "--population", named["population"][0], "--force", manifests=manifests)
        why = (
            f"it names {theirs}, and the people here are {here}. If they are other people, leave the exclusion out. "
            f"If they are the same, give them one population: {again}"
        )
    else:
        why = f"it names {theirs}, and the people here are {here}. Mend the names, or leave the exclusion out"
    raise PeriroiError(f"--exclude {exclusion.text} excludes nobody: {why}")


def _examples(persons: pl.DataFrame) -> str:
    return some([" ".join(filter(None, person)) for person in persons.iter_rows()], 3)


def unknown_ids(rows: pl.DataFrame, exclusions: list[Exclusion]) -> list[str]:
    """Return the listed ids that fit nobody. They may be typing mistakes."""
    named = pl.concat([named_only(), *(exclusion.rows for exclusion in exclusions)])
    listed = named.filter(population="", source_hash="")
    found = same_people(listed, named_only(people(rows)["subject"])) if listed.height else people(listed)
    return sorted(set(people(listed)["subject"]) - set(found["subject"]))


def _check_enough_remain(
    name: str, total: int, remaining: int, exclusions: Sequence[Exclusion], manifests: Path
) -> None:
    """Refuse exclusions that leave under a tenth of the people."""
    if remaining * 10 >= total:
        return
    advice = "Exclude fewer people."
    if other := next((exclusion.dataset for exclusion in exclusions if exclusion.dataset), None):

        def step(dataset: str, *options: str) -> str:
            force = ["--force"] if (manifests / dataset / DEFAULT_NAME).exists() else []
            return "\n  " + command("protocol", dataset, *options, *force, manifests=manifests)

        advice = (
            f"{other} and {name} show mostly the same people, so they must be shared out. "
            f"Either keep out only those whom {other} trains on:"
            f"{step(other, '--split', '60/10/30')}{step(name, '--exclude', f'{other}-subjects')}"
            "\nor choose the test people first:"
            f"{step(name, '--split', '0/0/35')}{step(other, '--exclude', f'{name}:test')}"
        )
    raise PeriroiError(f"The exclusions leave {remaining:,} of {count(total, 'person')}, under a tenth. {advice}")


def _of_dataset(text: str, name: str, part: str, manifests: Path) -> Exclusion:
    splits = {"train": ["train"], "val": ["val"], "test": ["test"], "subjects": ["train", "val"], "all": []}.get(part)
    if splits is None:
        raise PeriroiError(f"--exclude {text}: after the colon comes train, val, test or all.")
    is_dataset = any((place / MANIFEST).is_file() for place in (manifests / name, Path(name)))
    if not is_dataset and (named := find_protocol(name, manifests)):
        return Exclusion(text, identities_in(named, splits or SPLITS), split_files(named, splits or SPLITS), name)
    manifest = find_manifest(name, manifests)
    protocol = manifest.parent / DEFAULT_NAME
    files = split_files(protocol, splits)
    rows = identities_in(protocol, splits) if files else named_only()
    if part == "all" or (part == "subjects" and rows.is_empty()):
        return Exclusion(text, identities(read_traced(manifest)), [manifest], name)
    if not files:
        first = command("protocol", name, manifests=manifests)
        raise PeriroiError(f"--exclude {text}: {name} has no open protocol yet. First run: {first}")
    return Exclusion(text, rows, files, name)


def _read_file(path: Path) -> pl.DataFrame:
    """Read a manifest, a table with a subject column, or bare ids in one column or one row."""
    if _has_subject_column(path):
        table = read_columns(path, _ID_TABLE).rows
        if "path" in table.columns:
            return identities(read_traced(path, population=""))
        if "crop_hash" in table.columns:  # A run's fitted.csv knows each crop's bytes too.
            table = pl.concat([table, table.with_columns(source_hash="crop_hash")])
        return identities(table)
    lines = [cells for _, cells in read_lines(path)]
    if sum(len(cells) > 1 for cells in lines) > 1:
        raise PeriroiError(
            f"{path} has several columns and no header. Put one id on each line, or head a column 'subject'."
        )
    return named_only([cell for cells in lines for cell in cells])


def _has_subject_column(path: Path) -> bool:
    if is_workbook(path):
        starts = [rows[:_TITLE_ROWS] for rows in read_sheets(path).values()]
    else:
        starts = [[cells for _, cells in read_lines(path, most=_TITLE_ROWS)]]
    return any(map(_ID_TABLE.find_header, starts))
