"""The parameters for water: its mask, and the built-in chlorophyll models."""

from qgis.core import Qgis

from qsvm_qgis.algorithms.parameters import dataparameters, declare
from qsvm_qgis.core import defaults


def water_mask() -> declare.Parameter:
    return declare.choice(
        "WATER_MASK",
        "Water mask",
        "Leaves out land, cloud and the mixed shore, as the raster's own bands show them; blooms "
        "and muddy water stay. auto does so for a variable of water, and on for any.",
        defaults.WATER_MASKS,
    )


def force_value() -> declare.Parameter:
    return declare.flag(
        "FORCE_VALUE",
        "Keep values that are not applicable",
        "A map of chlorophyll, suspended matter or Secchi depth otherwise has none where a "
        "spectrum is unlike the training data. They mean little. A generic map always keeps them.",
    )


def start_from() -> declare.Parameter:
    return declare.choice(
        "START_FROM",
        "Built-in model to start from",
        "Learns only how that chlorophyll model errs in your water, which takes as few as three "
        "stations. auto does so under 50 stations, where the bands allow.",
        defaults.STARTS,
    )


def model_or_built_in(trainer: str) -> list[declare.Parameter]:
    model = dataparameters.model(trainer)
    model.setFlags(model.flags() | Qgis.ProcessingParameterFlag.Optional)
    built_in = declare.choice(
        "BUILT_IN",
        "Or a built-in chlorophyll model",
        "It needs no stations. ocean takes bands near 443, 490 and 560 nm. lakes takes 490, 560 "
        "and 665 nm, and is far better with the red edge at 705 nm and an infrared band too.",
        defaults.BUILT_IN,
        defaultValue=None,
        optional=True,
    )
    return [model, built_in]
