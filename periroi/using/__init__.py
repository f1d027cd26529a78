"""Using a run: embed, compare, identify and export."""
