"""Works out whom an --exclude names, and who in a manifest they are."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import polars as pl

from periroi.errors import PeriroiError
from periroi.files import digest
from periroi.matching import match_subjects
from periroi.protocols.folder import read_split, split_files
from periroi.rows import PERSON, people, read_manifest, relative, with_hashes
from periroi.store import MANIFEST, find_manifest
from periroi.tables import column_name, read_lines, read_table
from periroi.wording import command, count, some

_ID_COLUMNS = dict.fromkeys(("subject_id", "subjects", "person", "person_id", "people", "id", "ids", "name"), "subject")
_KEPT = (*PERSON, "source_hash")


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
    if os.path.isfile(manifests / text / MANIFEST):
        return _of_dataset(text, text, "all", manifests)
    if re.search(r"[/\\]|\.(csv|txt|tsv)$", text, re.IGNORECASE):
        raise PeriroiError(f"--exclude {text}: there is no such file.")
    return Exclusion(text, _ids([name.strip() for name in text.split(",")]), [])


def excluded_people(rows: pl.DataFrame, exclusion: Exclusion, manifests: Path) -> pl.DataFrame:
    """Return the people of a manifest who are named, or who share a photo's bytes with someone who is."""
    ours, named = people(rows), people(exclusion.rows)
    hashed = exclusion.rows.filter(pl.col("source_hash") != "")
    copies = rows.select(_KEPT).join(hashed, "source_hash", suffix="_named")
    found = [people(copies)]
    for (population,), group in ours.group_by("population"):
        # One photo under one id in two populations shows that they are one population under two names.
        twins = copies.filter(pl.col("subject") != "", population=population, subject=pl.col("subject_named"))
        fitting = [name.lower() for name in (str(population), "", *twins["population_named"].unique())]
        names = named.filter(pl.col("population").str.to_lowercase().is_in(fitting))["subject"]
        matches = match_subjects(names, set(group["subject"]), f"--exclude {exclusion.text}")
        found.append(group.filter(pl.col("subject").is_in(list(matches.values()))))
    if (gone := people(pl.concat(found))).height:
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
    rows = pl.concat([_ids([]), *(_identities(read_split(file, protocol), file) for file in files)])
    if part == "all" or (part == "subjects" and rows.is_empty()):
        return Exclusion(text, _identities(read_manifest(manifest), manifest), [manifest], name)
    if not files:
        first = command("protocol", name, manifests=manifests)
        raise PeriroiError(f"--exclude {text}: {name} has no open protocol yet. First run: {first}")
    return Exclusion(text, rows, files, name)


def _read_file(path: Path) -> pl.DataFrame:
    """Read a manifest, a table with a subject column, or bare ids in one column or one row."""
    lines = [cells for _, cells in read_lines(path, most=20)]
    names = {column_name(cell) for cells in lines for cell in cells}
    if not names.isdisjoint(["subject", *_ID_COLUMNS]):
        table = read_table(path, lambda names: "subject" in names, "a subject column", _ID_COLUMNS)
        if "path" in table.columns:
            # Ids alone decide where the file does not say whose they are.
            table = _identities(read_manifest(path), path).with_columns(
                population=pl.col("population") if "population" in table.columns else pl.lit("")
            )
        return table.select(pl.col(name) if name in table.columns else pl.lit("").alias(name) for name in _KEPT)
    lines = [cells for _, cells in read_lines(path)]
    if sum(len(cells) > 1 for cells in lines) > 1:
        raise PeriroiError(
            f"{path} has several columns and no header. Put one id on each line, or head a column 'subject'."
        )
    return _ids([cell for cells in lines for cell in cells])


def _identities(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    return with_hashes(rows, path.parent).select(_KEPT).unique()


def _ids(subjects: list[str]) -> pl.DataFrame:
    return pl.DataFrame([("", subject, "") for subject in subjects], dict.fromkeys(_KEPT, pl.String), orient="row")
