"""Checking that the scenes of a series hold the same quantity in the same unit."""

from collections.abc import Sequence

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.inputs.indices import INDEX_NAMES
from qsvm_qgis.geo.stacking.members import Acquisition, StackBand

_LEAST_IMAGE_BANDS = 3  # a file with this many bands is taken for an image, even without names

Copies = list[tuple[str, StackBand]]  # each scene's name, and its copy of one band


def require_one_unit(scenes: Sequence[Acquisition]) -> None:
    """The scenes must have the same bands, and must have been calibrated."""
    if len(scenes) < 2:
        return
    versions = {scene.members[0].description.version for scene in scenes} - {""}
    if len(versions) > 1:
        raise InputError(
            f"The files are of versions {listing(sorted(versions))} of their dataset, whose values "
            "do not mix. Download one version of all."
        )
    is_image = len(scenes[0].members) >= _LEAST_IMAGE_BANDS
    for index, first in enumerate(scenes[0].members):
        copies = [(scene.name, scene.members[index]) for scene in scenes]
        _require_one_quantity(copies)
        is_index = any(name.lower() in first.band.subject for name in INDEX_NAMES)
        codings = {(member.coding.dtype, member.coding.scale) for _, member in copies}
        # Other values, such as rainfall, may differ by any amount if they are stored alike.
        if first.band.is_spectral or is_index or is_image or len(codings) > 1:
            _require_one_scale([(name, member) for name, member in copies if not member.is_unseen])


def _require_one_quantity(copies: Copies) -> None:
    scene_with = {member.band.quantity: name for name, member in copies if member.band.quantity}
    unsure = scene_with.pop(units.ANY_REFLECTANCE, None)
    holding = listing(f"{name} holds {quantity}" for quantity, name in scene_with.items())
    if len(scene_with) > 1:
        raise InputError(f"The scenes must hold one quantity, but {holding}.")
    if scene_with and unsure:
        raise InputError(
            f"{holding}, and nothing says that {unsure} does too. If it does, set QUANTITY."
        )


def _require_one_scale(copies: Copies) -> None:
    scene_with = {}
    for name, member in copies:
        band, advice = member.band, units.why_unknown(member.band.units)
        if band.is_spectral and advice:
            raise InputError(
                f"The scenes must be in one unit, and that of the bands of {name} is "
                f"unknown. {advice} If all the scenes are alike, set these here."
            )
        # Other values that look like percent lie between the two scales, and may be of either.
        if band.is_spectral or (band.units and units.PERCENT not in band.units):
            scene_with[band.units[0].scale] = name
    if len(scene_with) > 1:
        raise InputError(
            f"{scene_with[min(scene_with)]} holds digital numbers, and "
            f"{scene_with[max(scene_with)]} much smaller values, such as reflectance. Keep each "
            "download's metadata file with its bands, or give each scene its SCALE in Stack bands."
        )
