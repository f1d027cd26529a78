"""Fuses a pair's HOG, LBP and SIFT scores into one (Padole and Proença 2012, section 5.1)."""

from collections.abc import Mapping

import numpy as np

from periroi.matchers.interface import Weights
from periroi.protocols.fusion import Scores

_UNITS = 3
_DECAY = 2.5e-6
_TIE_BREAK = 1e-3  # Scores far above train's fill every sigmoid, and this still orders them.


def fit_fusions(scores: np.ndarray, genuine: np.ndarray, seed: int) -> Weights:
    """Return the weights of both fusions, from a row of scores for each pair."""
    from sklearn.linear_model import LogisticRegression

    centre = scores.mean(0)
    scale = np.maximum(scores.std(0), 1e-6)
    standard = (scores - centre) / scale
    linear = LogisticRegression().fit(standard, genuine)
    weights = {"centre": centre, "scale": scale, "linear": linear.coef_[0], "linear_bias": linear.intercept_}
    return weights | _fit_mlp(standard, genuine, seed)


def fused(scores: np.ndarray, weights: Mapping[str, np.ndarray]) -> Scores:
    """Return the scores "linear" and "mlp". The last axis of `scores` is that of the descriptors."""
    standard = (scores - weights["centre"]) / weights["scale"]
    return {
        "linear": standard @ weights["linear"] + weights["linear_bias"],
        "mlp": _mlp(standard, weights)[1] + _TIE_BREAK * standard.mean(-1),
    }


def _mlp(standard: np.ndarray, weights: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the sigmoid hidden units, and the linear output."""
    hidden = 0.5 + 0.5 * np.tanh((standard @ weights["hidden"] + weights["hidden_bias"]) / 2)
    return hidden, hidden @ weights["output"] + weights["output_bias"]


def _fit_mlp(standard: np.ndarray, genuine: np.ndarray, seed: int) -> Weights:
    """Least squares with no negative weight.

    A free MLP can fall where scores exceed those it was fitted on, and then ranks strangers above a copy of the probe.
    """
    from scipy.optimize import minimize

    inner = standard.shape[1] * _UNITS
    is_weight = np.arange(inner + 2 * _UNITS + 1) < inner + _UNITS

    def named(values: np.ndarray) -> Weights:
        hidden, output, hidden_bias, output_bias = np.split(values, [inner, inner + _UNITS, -1])
        hidden = hidden.reshape(-1, _UNITS)
        return {"hidden": hidden, "output": output, "hidden_bias": hidden_bias, "output_bias": output_bias}

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = named(values)
        hidden, output = _mlp(standard, weights)
        error = (output - genuine) / len(genuine)
        decay = _DECAY * is_weight * values
        back = np.outer(error, weights["output"]) * hidden * (1 - hidden)
        gradient = np.r_[(standard.T @ back).ravel(), error @ hidden, back.sum(0), error.sum()]
        return (error @ (output - genuine) + decay @ values) / 2, gradient + decay

    start = np.random.default_rng(seed).uniform(is_weight - 1, 1)
    bounds = [(0 if bounded else None, None) for bounded in is_weight]
    return named(minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": 200}).x)
