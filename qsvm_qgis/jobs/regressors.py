"""The regressor for an input: from a file or built in, and in the unit of that input."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from osgeo import gdal

from qsvm_qgis.core import defaults
from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.units import Sample, possible_units
from qsvm_qgis.core.inputs.bandchoice import bands_named
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.columns import band_columns, bands_of
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.inputs.water import water_bands
from qsvm_qgis.core.model.builtin import built_in, for_paired
from qsvm_qgis.core.model.model import Classifier, Model, Regressor
from qsvm_qgis.core.model.units import in_units_of, refuse_offset, require_surface
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import check_choice
from qsvm_qgis.geo.raster.watermask import light_of
from qsvm_qgis.geo.tables.spectra import named_columns, spectrum_blocks
from qsvm_qgis.geo.tables.table import Table
from qsvm_qgis.jobs.files import Scene


def in_scene_units(
    model: Regressor, scene: Scene, bands: Sequence[Band], checked: bool, progress: Progress
) -> Regressor:
    """A regressor for the scene's `bands`. If `checked`, an offset left in them stops the run."""
    sample: Sample = []
    if model.link.water_variable:
        pairs = zip(bands, model.bands, strict=True)
        seen = [replace(band, wavelength=band.wavelength or own.wavelength) for band, own in pairs]
        sample = light_of(scene.open(), seen, progress)
    converted = in_units_of(model, bands, sample, progress)
    if checked and any(values.size for _, values in sample):
        refuse_offset(possible_units(bands[0].units, sample), scene.name, converted)
        if "built_in" in model.about:
            _refuse_digital_numbers(scene, bands[0].number, sample)
            require_surface(bands, sample)
    return converted


def _refuse_digital_numbers(scene: Scene, number: int, sample: Sample) -> None:
    """By their values alone, 8-bit numbers would pass for dark water's reflectance × 10,000."""
    dataset = scene.open().dataset
    is_byte = dataset.GetRasterBand(number).DataType == gdal.GDT_Byte
    if is_byte and not any(np.any(values % 1) for _, values in sample):
        raise InputError(
            f"{scene.name} has digital numbers of 8 bits, and a built-in model needs reflectance "
            "at the surface. Use a Level 2 product, or train on stations of this scene."
        )


def refuse_scene_offset(scene: Scene, progress: Progress) -> None:
    """Refuses to learn a water variable from a scene that still has an offset."""
    raster = scene.open()
    if bands := water_bands(raster.bands):
        sample = light_of(raster, (), progress)
        refuse_offset(possible_units(bands["green"].units, sample), scene.name)


def in_column_units(
    model: Regressor, table: Table, columns: Sequence[str], progress: Progress
) -> Regressor:
    """A regressor in the units of these columns, one for each of its bands."""
    distinct = list(dict.fromkeys(columns))
    band_of = {column: band for band, column in bands_of(distinct)[0].items()}
    sample = []
    for _, block in islice(spectrum_blocks(table, distinct, progress.quiet()), 1):
        for band, column in zip(model.bands, columns, strict=True):
            sample.append((band.wavelength, block[:, distinct.index(column)]))
    bands = [band_of.get(name, Band(0)) for name in columns]
    if "built_in" in model.about:
        require_surface(bands, sample)
    return in_units_of(model, bands, sample, progress)


def model_for_scene(
    file: str, built_in_name: str, scene: Scene, matching: Matching, progress: Progress
) -> Model:
    """The regressor in MODEL's `file`, or the form of BUILT_IN that suits the scene."""
    model = _chosen(file, built_in_name, lambda: scene.open().bands, matching, progress)
    if isinstance(model, Classifier):
        raise InputError("The model is a classifier. Map with it through Classify raster.")
    return model


def model_for_table(
    file: str,
    built_in_name: str,
    table: Table,
    features: Sequence[str],
    matching: Matching,
    progress: Progress,
) -> Model:
    """The model in MODEL's `file`, or the form of BUILT_IN that suits the table's columns."""

    def bands() -> list[Band]:
        return list(bands_of(named_columns(table, features) or band_columns(table.fields))[0])

    return _chosen(file, built_in_name, bands, matching, progress)


def _chosen(
    file: str,
    name: str,
    bands: Callable[[], Sequence[Band]],
    matching: Matching,
    progress: Progress,
) -> Model:
    if bool(file) == bool(name):
        raise InputError("Choose a MODEL file or a BUILT_IN model, but not both.")
    if file:
        return load_model(file)
    check_choice("BUILT_IN", name, defaults.BUILT_IN)
    offered = bands()
    paired = [band for item in matching.order for band in bands_named(offered, item)]
    model = for_paired(name, paired, progress) if paired else built_in(name, offered)
    errors = ", ".join(f"{error:.2f} {data}" for data, error in model.about["errors"].items())
    progress.info(
        f"With {listing((band.label for band in model.bands), 8)}, the built-in model {name} is "
        f"typically off by a factor of {errors}. "
        f"It has not been checked against satellite match-ups. {model.about['credit']}"
    )
    return replace(model, about={**model.about, "built_in": name})
