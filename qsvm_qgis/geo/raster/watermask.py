"""The test of WATER_MASK for one raster, in the unit that its values turn out to have."""

from collections.abc import Sequence

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.units import Sample, possible_units
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.water import WaterTest, water_bands
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import Raster
from qsvm_qgis.geo.raster.sample import sample_bands


def light_of(raster: Raster, bands: Sequence[Band], progress: Progress) -> Sample:
    """A sample of these bands, and of those that the water test uses, which are the darkest."""
    wavelengths = {b.number: b.wavelength for b in (*water_bands(raster.bands).values(), *bands)}
    values = sample_bands(raster, list(wavelengths), progress)
    return list(zip(wavelengths.values(), values, strict=True))


def water_mask(
    raster: Raster, name: str, choice: str, is_of_water: bool, progress: Progress
) -> WaterTest | None:
    """The test that pixels must pass under WATER_MASK's `choice`, if any."""
    if choice == "off" or (choice == "auto" and not is_of_water):
        return None
    bands = water_bands(raster.bands)
    if not bands:
        need = f"WATER_MASK needs to know the wavelengths of a green band and another in {name}"
        if choice == "on":
            raise InputError(f"{need}.")
        progress.warn(f"{need}, so land and cloud are not masked.")
        return None
    units = possible_units(bands["green"].units, light_of(raster, (), progress))
    test = WaterTest.in_likeliest(bands, units)
    names = listing((band.label for band in test.bands.values()), 10)
    how = f"using {names}. Set it to off to keep every pixel."
    if test.sees_land:
        progress.info(f"WATER_MASK leaves out land, cloud and the shore, {how}")
    else:
        progress.warn(f"Without infrared, land is not masked. WATER_MASK leaves out cloud, {how}")
    return test
