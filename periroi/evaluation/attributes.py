"""How well a run predicts soft biometrics."""

import polars as pl

from periroi.scoring import Arrays


def attribute_results(rows: pl.DataFrame, predicted: Arrays) -> dict[str, dict[str, float]]:
    """Compare the last predictions with the rows' labels, where those are known.

    Balanced accuracy is the mean over the values of the share found. The majority rate is what always
    naming the rows' commonest value would reach.
    """
    results = {}
    for name in filter(rows.columns.__contains__, predicted):
        table = pl.DataFrame({"true": rows[name], "found": predicted[name][-rows.height :]})
        table = table.select(pl.all().str.to_lowercase()).filter(pl.col("true") != "")
        values = table.group_by("true").agg(pl.len(), hits=(pl.col("true") == pl.col("found")).sum()).sort("true")
        if table.height:
            hits, counts = values["hits"].to_numpy(), values["len"].to_numpy()
            results[name] = {
                "eyes": table.height,
                "accuracy": float(hits.sum() / table.height),
                "balanced_accuracy": float((hits / counts).mean()),
                "majority_rate": float(counts.max() / table.height),
            }
    return results
