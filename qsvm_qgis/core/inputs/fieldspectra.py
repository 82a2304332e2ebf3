"""Field spectra at every nanometre or so, averaged over the wider bands of a sensor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from qsvm_qgis.core.errors import InputError, listing
from qsvm_qgis.core.facts.bandnames import wavelength_in
from qsvm_qgis.core.inputs.bandchoice import choose_bands
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.columns import band_columns, bands_of
from qsvm_qgis.core.inputs.matching import Matching
from qsvm_qgis.core.inputs.sensors import widths_at
from qsvm_qgis.core.progress import Progress

_COARSEST_STEP_NM = 5.5  # field radiometers sample at 1 to 3.3 nm, and libraries at up to 5
_FEWEST_COLUMNS = 30  # more than any multispectral sensor has
_OCEAN_BAND_NM = 10  # the width of OLCI's and MODIS's ocean bands, for a band that states none
_LEAST_STEPS = 1.5  # a band that is narrower than this many steps is as fine as the spectra
_LEAST_COVER = 0.9  # of a band's width: an edge that is missing hardly moves the mean


@dataclass(frozen=True)
class Averages:
    """The means of a table's `columns` over `bands`. `weights` is (columns, bands)."""

    bands: tuple[Band, ...]
    columns: tuple[str, ...]
    weights: np.ndarray

    @property
    def central_columns(self) -> list[str]:
        """The column in the middle of each band, which gives the band's name and quantity."""
        middles = np.argmax(self.weights.cumsum(axis=0) >= self.weights.sum(axis=0) / 2, axis=0)
        return [self.columns[index] for index in middles]

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        """(rows, bands) from (rows, columns); NaN where a row has too little of a band."""
        known = ~np.isnan(spectra)
        cover = known @ self.weights
        sums = np.where(known, spectra, 0) @ self.weights
        enough = cover >= _LEAST_COVER
        return np.where(enough, sums / np.where(enough, cover, 1), np.nan).astype(np.float32)

    def __str__(self) -> str:
        spans = []
        for band in self.bands:
            centre, half = _centre(band), (band.width or 0) / 2
            spans.append(f"{band.label} ({centre - half:g} to {centre + half:g} nm)")
        return f"The spectra are averaged over each band: {listing(spans, 16)}."


def band_averages(column_of: dict[Band, str], bands: Sequence[Band]) -> Averages | None:
    """Averages over those `bands` that the columns span, or None if the columns are no finer."""
    columns = sorted((band for band in column_of if band.wavelength), key=_centre)
    centres = np.array([_centre(column) for column in columns])
    bands = [band for band in bands if band.wavelength]
    if len(columns) < _FEWEST_COLUMNS or not bands or not np.diff(centres).all():
        return None
    step, bands = float(np.median(np.diff(centres))), _with_widths(bands)
    widths = np.array([band.width for band in bands], float)
    if step > _COARSEST_STEP_NM or np.median(widths) < _LEAST_STEPS * step:
        return None
    # A column stands for the wavelengths up to half-way to the next, but not across a gap.
    gaps = np.diff(centres, prepend=centres[0] - step, append=centres[-1] + step)
    reach = np.minimum(gaps / 2, _COARSEST_STEP_NM)
    starts, ends = (centres - reach[:-1])[:, None], (centres + reach[1:])[:, None]
    middles = np.array([_centre(band) for band in bands])
    overlaps = np.minimum(ends, middles + widths / 2) - np.maximum(starts, middles - widths / 2)
    weights = overlaps.clip(min=0) / widths
    spanned = weights.sum(axis=0) >= _LEAST_COVER
    if not spanned.any():
        return None
    used = weights[:, spanned].any(axis=1)
    names = tuple(column_of[column] for column in compress(columns, used))
    return Averages(tuple(compress(bands, spanned)), names, weights[used][:, spanned])


def scene_averages(
    column_of: dict[Band, str],
    offered: Sequence[Band],
    named: Sequence[str],
    leaves_out_air: bool,
    progress: Progress,
) -> Averages | None:
    """Averages over a scene's `offered` bands, for training. `named` is BANDS."""
    if not band_averages(column_of, offered):
        return None
    try:
        columns, named = choose_bands(list(column_of), named, False, Progress()), ()
    except InputError:  # BANDS names the scene's bands, and not the table's
        columns = tuple(column_of)
    chosen = choose_bands(offered, named, leaves_out_air, progress)
    width_at = {band.wavelength: band.width for band in chosen if band.wavelength}
    # Named for their wavelengths alone, so that they are found in any scene that has them.
    quantity = next((band.quantity for band in columns if band.wavelength), "")
    bands = [
        Band(number, f"{centre:g} nm", centre, width_at[centre], quantity=quantity)
        for number, centre in enumerate(sorted(width_at), 1)
    ]
    averages = band_averages({band: column_of[band] for band in columns}, bands)
    if not averages:
        return None
    spanned = {band.number for band in averages.bands}
    if lacking := [band.label for band in bands if band.number not in spanned]:
        progress.info(f"Leaving out {listing(lacking)}, which the spectra do not span.")
    Matching().bands(averages.bands, len(bands), offered, Progress())  # fails before training
    progress.info(str(averages))
    numbered = (replace(band, number=number) for number, band in enumerate(averages.bands, 1))
    return replace(averages, bands=tuple(numbered))


def model_averages(
    bands: Sequence[Band], fields: Sequence[str], features: Sequence[str], progress: Progress
) -> Averages | None:
    """Averages over a model's `bands`, from a table's `fields` or the `features` among them."""
    if not all(band.wavelength for band in bands) or len(features or fields) < _FEWEST_COLUMNS:
        return None
    # A model that says nothing of widths may have been trained on these very columns.
    has_widths = all(band.width for band in bands) or widths_at([_centre(band) for band in bands])
    if not has_widths and {band.name for band in bands} <= set(fields):
        return None
    try:
        column_of = bands_of(features or band_columns(fields))[0]
    except InputError:
        return None  # matching by name may still succeed, or else explains
    averages = band_averages(column_of, bands)
    if not averages:
        return None
    spanned = {band.number for band in averages.bands}
    if lacking := [band for band in bands if band.number not in spanned]:
        raise InputError(
            f"The model needs {listing(band.label for band in lacking)}, which the table's spectra "
            "do not span from edge to edge."
        )
    progress.info(str(averages))
    return averages


def as_narrow(bands: Sequence[Band], fields: Sequence[str]) -> tuple[Band, ...]:
    """Gives columns of field spectra the width of one step, so that they are not averaged later."""
    centres = np.unique(list(filter(None, map(wavelength_in, fields))))
    step = float(np.median(np.diff(centres))) if len(centres) >= _FEWEST_COLUMNS else np.inf
    if step > _COARSEST_STEP_NM:
        return tuple(bands)
    return tuple(replace(band, width=round(step, 3)) if band.wavelength else band for band in bands)


def _centre(band: Band) -> float:
    return band.wavelength or 0.0


def _with_widths(bands: list[Band]) -> list[Band]:
    """A missing width is the sensor's, or else an ocean band's, up to the gap to a neighbour."""
    centres = [_centre(band) for band in bands]
    distinct = np.unique(centres)
    gaps = np.diff(distinct, prepend=-np.inf, append=np.inf)
    usual = np.minimum(gaps[:-1], gaps[1:]).clip(max=_OCEAN_BAND_NM)
    widths = widths_at(centres) or usual[distinct.searchsorted(centres)].tolist()
    return [replace(b, width=b.width or round(w, 3)) for b, w in zip(bands, widths, strict=True)]
