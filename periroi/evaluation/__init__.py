"""Scores, metrics and their exports. `periroi.evaluating` puts them together."""
