"""One draw of a protocol's splits, with the counts that show it can be scored."""

from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from periroi.errors import PeriroiError
from periroi.protocols.closed_world import split_photographs
from periroi.protocols.groups import kin
from periroi.protocols.open_world import split_people
from periroi.protocols.pairs import closed_pairs, open_pairs
from periroi.protocols.settings import SPLITS, Settings


@dataclass(frozen=True)
class SplitCounts:
    """A split's size, and the pairs that scoring it compares. A closed world's train has none."""

    people: int
    eyes: int
    genuine: int
    impostor: int


class Draw(NamedTuple):
    """Each split's row numbers in the manifest, and its counts."""

    members: dict[str, pl.Series]
    counts: dict[str, SplitCounts]


def split_rows(keys: pl.DataFrame, settings: Settings, repeat: int) -> Draw:
    """Split by person in the open world, and by photograph in the closed."""
    if settings.world == "open":
        parts = _parts(keys, split_people(keys, settings.split, settings.seed, repeat))
        return _checked(parts, {split: open_pairs(part) for split, part in parts.items()}, settings)
    parts = _parts(keys, split_photographs(keys, settings, repeat))
    pairs = {split: closed_pairs(parts[split], parts["train"], settings.classes) for split in ("val", "test")}
    return _checked(parts, {"train": (0, 0), **pairs}, settings)


def split_listed(rows: pl.DataFrame, keys: pl.DataFrame, listed: pl.DataFrame, settings: Settings, repeat: int) -> Draw:
    """Test on the photos of a pair list. People whom it never names go to train and val."""
    if settings.world != "open":
        raise PeriroiError("A pair list tests unseen people. Leave out --world closed.")
    ends = pl.concat([listed.select(subject=f"subject_{end}", photo=f"photo_{end}") for end in "ab"])
    names = rows.select("subject", "photo")[keys["row"]].with_columns(row=keys["row"])
    keys = keys.with_columns(
        unit=kin(keys),
        named=names["subject"].is_in(ends["subject"].implode()),
        tested=keys["row"].is_in(names.join(ends, ["subject", "photo"], "semi")["row"].implode()),
    )
    if not keys["tested"].any():
        example = f"photo {listed['number_a'][0]} of {listed['subject_a'][0]}"
        raise PeriroiError(
            f"No photo of the pair list, such as {example}, is in the manifest. Crop those photos first."
        )
    rest, (train, val, _) = keys.filter(~pl.col("named").any().over("unit")), settings.split
    parts = dict.fromkeys(SPLITS, keys.clear())
    if train + val and rest["unit"].n_unique() >= 4:
        shares = 100 * train / (train + val), 100 * val / (train + val), 0
        parts = _parts(rest, split_people(rest, shares, settings.seed, repeat))
    pairs = {split: open_pairs(part) for split, part in parts.items()}
    genuine = listed.filter("usable")["genuine"]
    parts["test"], pairs["test"] = keys.filter("tested"), (int(genuine.sum()), int((~genuine).sum()))
    return _checked(parts, pairs, settings)


def _parts(keys: pl.DataFrame, splits: pl.Series) -> dict[str, pl.DataFrame]:
    return {split: keys.filter(splits == split) for split in SPLITS}


def _checked(parts: dict[str, pl.DataFrame], pairs: dict[str, tuple[int, int]], settings: Settings) -> Draw:
    for split, scored in ("test", settings.split[2] > 0), ("val", parts["val"].height > 0):
        genuine, impostor = pairs[split]
        if scored and not genuine:
            needs = "two sessions" if settings.by_session else "two photographs of the same eye"
            raise PeriroiError(
                f"The {split} split has no genuine pair, which takes a person with {needs}. "
                "Add photos, pass --min-images 2, or enlarge the split with --split."
            )
        if scored and not impostor:
            raise PeriroiError(
                f"The {split} split has no impostor pair, which takes the same eye of two people. Add people."
            )
    counts = {
        split: SplitCounts(part["person"].n_unique(), part.height, *pairs[split]) for split, part in parts.items()
    }
    return Draw({split: part["row"] for split, part in parts.items()}, counts)
