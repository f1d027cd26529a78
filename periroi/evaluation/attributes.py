"""How well a run predicts soft biometrics."""

import numpy as np
import polars as pl

from periroi.matchers.interface import Features, Matcher


def attribute_results(rows: pl.DataFrame, matcher: Matcher, features: Features) -> dict[str, dict[str, float]]:
    """Compare a matcher's predictions with the rows' labels, where those are known."""
    labelled = [name for name in matcher.attributes() if name in rows.columns and (rows[name] != "").any()]
    return {name: _accuracies(rows[name], matcher.predict(features, name)) for name in labelled}


def _accuracies(labels: pl.Series, predictions: np.ndarray) -> dict[str, float]:
    """Balanced accuracy is the mean over the values. The majority rate is what naming the commonest would reach."""
    table = pl.DataFrame({"label": labels, "prediction": predictions}).select(pl.all().str.to_lowercase())
    table = table.filter(pl.col("label") != "")
    values = table.group_by("label").agg(pl.len(), hits=(pl.col("label") == pl.col("prediction")).sum()).sort("label")
    hits = values["hits"].to_numpy()
    counts = values["len"].to_numpy()
    return {
        "eyes": table.height,
        "accuracy": float(hits.sum() / table.height),
        "balanced_accuracy": float((hits / counts).mean()),
        "majority_rate": float(counts.max() / table.height),
    }
