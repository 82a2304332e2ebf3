"""The most that a job may ask for. Input past a limit is refused before any work."""

from qsvm_qgis.core.errors import InputError

BANDS = 2_000
CLASSES = 500
SAMPLES = 200_000
ROWS = 2_000_000
MODEL_BYTES = 256 * 2**20
QUBO_VARIABLES = 1_200


def refuse_above(limit: int, count: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise InputError(f"There are {count:,} {what}; the limit is {limit:,}. {advice}".strip())
