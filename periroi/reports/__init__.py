"""Pages that show a data set."""
