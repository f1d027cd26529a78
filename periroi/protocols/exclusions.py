"""Works out whom an --exclude names, and who in a manifest they are."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.errors import PeriroiError
from periroi.io.files import digest
from periroi.io.tables import column_name, read_lines, read_table
from periroi.protocols.folder import identities_in, split_files
from periroi.rows import IDENTITY, identities, named_only, people, read_manifest, relative, same_people
from periroi.store import MANIFEST, find_manifest
from periroi.values import LABEL_ALIASES, VAGUE_SUBJECTS
from periroi.wording import command, count, some

_ID_COLUMNS = LABEL_ALIASES | dict.fromkeys(("subjects", "people", "ids", *VAGUE_SUBJECTS), "subject")


class Exclusion(NamedTuple):
    """The people named, as rows of population, subject and source_hash, and the files that name them.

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
    if os.path.isfile(path := base / text):
        return Exclusion(text, _read_file(path), [path])
    if match := re.fullmatch(r"(.{2,}|[^/\\]):([^:/\\]*)|(.+)-subjects", text):
        return _of_dataset(text, match[1] or match[3], "subjects" if match[3] else match[2].lower(), manifests)
    if os.path.isfile(manifests / text / MANIFEST) or os.path.isfile(path / MANIFEST):
        return _of_dataset(text, text, "all", manifests)
    if re.search(r"[/\\]|\.(csv|txt|tsv)$", text, re.IGNORECASE):
        raise PeriroiError(
            f"--exclude {text}: there is no such file. A split is named as NAME:test, or by its CSV file."
        )
    return Exclusion(text, named_only([name.strip() for name in text.split(",")]), [])


def excluded_people(rows: pl.DataFrame, exclusion: Exclusion, manifests: Path) -> pl.DataFrame:
    """Return the people of a manifest whom an exclusion names. It is an error if there are none."""
    ours, named = people(rows), people(exclusion.rows)
    if (gone := same_people(rows, exclusion.rows)).height:
        return gone
    theirs, here = (some([" ".join(filter(None, row)) for row in group.iter_rows()], 3) for group in (named, ours))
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


def unknown_ids(rows: pl.DataFrame, exclusions: list[Exclusion]) -> list[str]:
    """Return the listed ids that fit nobody. They may be typing mistakes."""
    listed = pl.concat([named_only(), *(exclusion.rows for exclusion in exclusions)]).filter(
        population="", source_hash=""
    )
    found = same_people(listed, named_only(people(rows)["subject"])) if listed.height else people(listed)
    return sorted(set(people(listed)["subject"]) - set(found["subject"]))


def check_enough_remain(name: str, total: int, remaining: int, exclusions: list[Exclusion], manifests: Path) -> None:
    """Refuse exclusions that leave under a tenth of the people."""
    if remaining * 10 >= total:
        return
    advice = "Exclude fewer people."
    if other := next((exclusion.dataset for exclusion in exclusions if exclusion.dataset), None):

        def step(dataset: str, *options: str) -> str:
            force = ["--force"] if (manifests / dataset / "open").exists() else []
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
    manifest = find_manifest(name, manifests)
    protocol = manifest.parent / "open"
    files = split_files(protocol, splits)
    rows = identities_in(protocol, splits) if files else named_only()
    if part == "all" or (part == "subjects" and rows.is_empty()):
        return Exclusion(text, identities(read_manifest(manifest), manifest.parent), [manifest], name)
    if not files:
        first = command("protocol", name, manifests=manifests)
        raise PeriroiError(f"--exclude {text}: {name} has no open protocol yet. First run: {first}")
    return Exclusion(text, rows, files, name)


def _read_file(path: Path) -> pl.DataFrame:
    """Read a manifest, a table with a subject column, or bare ids in one column or one row."""
    lines = [cells for _, cells in read_lines(path, most=20)]
    names = {column_name(cell) for cells in lines for cell in cells}
    if not names.isdisjoint(["subject", *(alias for alias, name in _ID_COLUMNS.items() if name == "subject")]):
        table = read_table(path, lambda names: "subject" in names, "a subject column", _ID_COLUMNS)
        if "path" in table.columns:
            return identities(read_manifest(path, population=""), path.parent)
        if "crop_hash" in table.columns:  # A run's fitted.csv knows each crop's bytes too.
            table = pl.concat([table, table.with_columns(source_hash="crop_hash")])
        return table.select(pl.col(name) if name in table.columns else pl.lit("").alias(name) for name in IDENTITY)
    lines = [cells for _, cells in read_lines(path)]
    if sum(len(cells) > 1 for cells in lines) > 1:
        raise PeriroiError(
            f"{path} has several columns and no header. Put one id on each line, or head a column 'subject'."
        )
    return named_only([cell for cells in lines for cell in cells])
