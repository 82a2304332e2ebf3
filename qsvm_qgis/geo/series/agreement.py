"""Whether the scenes of a series hold the same thing in the same unit."""

from collections.abc import Sequence

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.inputs.indices import INDEX_NAMES
from qsvm_qgis.geo.stacking.acquisition import Acquisition
from qsvm_qgis.geo.stacking.members import StackBand

_LEAST_IMAGE_BANDS = 3  # an image whose bands have no names is still taken to be of light

Copies = list[tuple[str, StackBand]]  # one band in each scene, beside the scene's name


def require_one_unit(scenes: Sequence[Acquisition]) -> None:
    """The scenes have the same bands, whose units have been held against their values."""
    if len(scenes) < 2:
        return
    _require_one_version(scenes)
    for index, first in enumerate(scenes[0].members):
        copies = [(scene.name, scene.members[index]) for scene in scenes]
        _require_one_quantity(copies)
        is_index = any(name.lower() in first.band.subject for name in INDEX_NAMES)
        is_light = first.is_spectral or is_index or len(scenes[0].members) >= _LEAST_IMAGE_BANDS
        codings = {(member.coding.dtype, member.coding.scale) for _, member in copies}
        # Other values, such as rainfall, may differ as they please if they are stored alike.
        if is_light or len(codings) > 1:
            _require_one_scale(copies)


def _require_one_version(scenes: Sequence[Acquisition]) -> None:
    versions = {scene.members[0].description.version for scene in scenes} - {""}
    if len(versions) > 1:
        raise InputError(
            f"The files are of versions {listing(sorted(versions))} of their dataset, whose values "
            "do not mix. Download one version of all."
        )


def _require_one_quantity(copies: Copies) -> None:
    named = {member.band.quantity: name for name, member in copies}
    stated = {q: name for q, name in named.items() if q not in ("", units.ANY_REFLECTANCE)}
    if len(stated) > 1:
        holding = listing(f"{name} holds {quantity}" for quantity, name in stated.items())
        raise InputError(f"The scenes must hold one quantity, but {holding}.")
    if stated and units.ANY_REFLECTANCE in named:
        [(quantity, name)] = stated.items()
        raise InputError(
            f"{name} holds {quantity}, and nothing says that {named[units.ANY_REFLECTANCE]} does "
            "too. If it does, set QUANTITY."
        )


def _require_one_scale(copies: Copies) -> None:
    seen = [(name, member) for name, member in copies if not member.is_unseen]
    for name, member in seen:
        if member.is_spectral and (advice := units.why_unknown(member.band.units)):
            raise InputError(
                f"The scenes must be in one unit, and that of the bands of {name} is "
                f"unknown. {advice} If all the scenes are alike, set these here."
            )
    # Other values that look like percent lie between the two scales, and may be of either.
    scales = {
        member.band.units[0].scale: name
        for name, member in seen
        if member.is_spectral or (member.band.units and units.PERCENT not in member.band.units)
    }
    if len(scales) > 1:
        raise InputError(
            f"{scales[min(scales)]} holds digital numbers, and {scales[max(scales)]} much smaller "
            "values, such as reflectance. Keep each download's metadata file with its bands, or "
            "give each scene its SCALE in Stack bands first."
        )
