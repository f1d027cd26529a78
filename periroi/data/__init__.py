"""A data set: its folder, its manifest, each row's origin, and who is who."""
