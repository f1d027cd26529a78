"""Uses a run: embed, calibrate, compare, identify and export."""
