"""The most that a job may ask for. Input past a limit is refused before any work."""

from qsvm_qgis.core.errors import InputError

BANDS = 2_500  # a field spectrometer has 2,151
SERIES_BANDS = 100_000  # over all the inputs of Stack dates: ten years of ten Sentinel-2 tiles
CLASSES = 500
SAMPLES = 200_000
SCENES = 200  # to train on at once: a few years of Sentinel-2's dates
ROWS = 2_000_000
# Rows × bands of a table to train on.
TABLE_VALUES = 100_000_000
MODEL_BYTES = 256 * 2**20
MODEL_HEADER_BYTES = 4 * 2**20
# Samples × (bands + classes + 1), which leaves a model file room for its header and prototypes.
MODEL_VALUES = 30_000_000
# Classes² × bands: a linear kernel is applied as one direction for each pair of classes.
LINEAR_VALUES = 20_000_000
QUBO_VARIABLES = 1_200


def refuse_above(limit: int, count: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"There are {count:,} {what}; the limit is {limit:,}. {advice}".strip())


def refuse_large_model(samples: int, bands: int, classes: int, kernel: str) -> None:
    """Training and loading share this, so that whatever trains can be saved and applied."""
    refuse_above(BANDS, bands, "bands")
    refuse_above(CLASSES, classes, "classes")
    refuse_above(SAMPLES, samples, "training samples", "Lower MAX_SAMPLES.")
    refuse_above(
        MODEL_VALUES,
        samples * (bands + max(classes, 2) + 1),
        f"values in a model of {samples:,} samples and {bands:,} bands",
        "Lower MAX_SAMPLES.",
    )
    if kernel == "linear":
        what = f"values in a linear model of {classes:,} classes and {bands:,} bands"
        refuse_above(LINEAR_VALUES, classes**2 * bands, what, "Use the rbf kernel.")
