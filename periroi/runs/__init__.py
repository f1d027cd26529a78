"""From a protocol to a run: a fitted matcher, its thresholds, and all that it has seen."""
