"""corrections.csv, and how it is laid over what `crop` detected. docs/corrections.md describes the file."""
