"""From photos to a data set."""
