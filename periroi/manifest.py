"""The columns of manifest.csv and rejected.csv. manifests/README.md explains each."""

LANDMARKS = ("outer_x", "outer_y", "inner_x", "inner_y", "iris_x", "iris_y", "iris_radius")
COLUMNS = (
    *("path", "source", "photo", "source_hash", "population", "subject", "side", "session", "gender", "ethnicity"),
    *LANDMARKS,
    *("roll", "landmarks", "mended", "confidence", "face", "faces", "eye_width", "coverage", "sharpness"),
)
LABELS = ("subject", "session", "gender", "ethnicity")  # The columns that a data set or its user supplies.
REJECTED_COLUMNS = ("source", "side", "reason", "detail")
