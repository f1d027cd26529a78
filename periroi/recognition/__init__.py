"""Uses a run: embed, compare, identify and export."""
