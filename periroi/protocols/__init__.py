"""Splits that cannot leak, and the trials of each split."""
