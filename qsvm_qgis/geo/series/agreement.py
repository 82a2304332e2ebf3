"""Finding the bands that the scenes of a series share, and checking that their units agree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts import units
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.indices import INDEX_NAMES
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.stacking.members import Acquisition, StackBand

# Landsat 7's near infrared is 4% from Landsat 8's; Sentinel-2's red edges are 5% apart.
_MATCHING = Matching(share=0.045)
_LEAST_IMAGE_BANDS = 3  # a file with this many bands is taken for an image, even without names

Copies = list[tuple[str, StackBand]]  # each scene's name, and its copy of one band


def with_shared_bands(
    scenes: Sequence[Acquisition], progress: Progress
) -> tuple[tuple[Band, ...], list[Acquisition]]:
    """The bands that all scenes have, named as in most scenes, and the scenes with only those."""
    layouts = [tuple(replace(b, date="", quantity="") for b in scene.bands) for scene in scenes]
    if len(set(layouts)) > 1 and all(map(_is_one_unknown_band, layouts)):
        layouts = [(Band(1, "value"),)] * len(layouts)
    usual = Counter(layouts).most_common(1)[0][0]
    index_in = {layout: _counterparts(usual, layout) for layout in set(layouts)}
    described = list(zip(scenes, layouts, strict=True))
    for scene, layout in described:
        if not index_in[layout]:
            raise InputError(
                f"{scene.name} has {listing(band.label for band in layout)}, where most dates have "
                f"{listing(band.label for band in usual)}. A series needs the same bands on every "
                "date, by name or by wavelength."
            )
    shared = [n for n in range(len(usual)) if all(n in found for found in index_in.values())]
    lacking = listing((s.name for s, layout in described if len(index_in[layout]) < len(usual)), 6)
    if not shared:
        raise InputError(f"No band is on every date: {lacking} each lack some.")
    if lacking:
        dropped = listing(band.label for n, band in enumerate(usual) if n not in shared)
        progress.warn(f"Leaving out {dropped}, which some scenes lack: {lacking}.")
    # The records come from a scene with clear pixels, because its units are known.
    alike = [scene for scene, layout in described if layout == usual]
    records = min(alike, key=lambda scene: scene.members[0].is_unseen).bands
    trimmed = [
        replace(scene, members=tuple(scene.members[index_in[layout][n]] for n in shared))
        for scene, layout in described
    ]
    return tuple(replace(records[n], name=usual[n].name) for n in shared), trimmed


def _counterparts(usual: Sequence[Band], bands: Sequence[Band]) -> dict[int, int]:
    """Maps the index of each `usual` band to its index among `bands`, if it is there."""
    if usual == bands:
        return {index: index for index in range(len(usual))}
    try:
        shared = _MATCHING.shared(usual, len(usual), bands)
    except InputError:
        return {}  # the caller's error names the bands of both
    return {band.number - 1: other.number - 1 for band, other in shared.items()}


def _is_one_unknown_band(bands: Sequence[Band]) -> bool:
    """Such a band may be named only for its file, and so differ from tile to tile."""
    band = bands[0]
    is_known = band.wavelength or band.code or band.quantity or band.subject.upper() in INDEX_NAMES
    return len(bands) == 1 and not is_known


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
        codings = {(member.coding.dtype, member.coding.scale) for _, member in copies}
        # Other values, such as rainfall, may differ by any amount if they are stored alike.
        if first.band.is_spectral or first.is_named_as_index or is_image or len(codings) > 1:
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
