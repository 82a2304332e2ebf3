"""The figure of spectral signatures: a panel for each set of bands that can share an axis."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsvm_qgis.core.facts.bandnames import LONGEST_NM
from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.reports import page
from qsvm_qgis.reports.page import Html

_LEAST_DATES = 3  # fewer make no curve, so each date gets its spectrum
_OTHER_UNIT = 8  # a band this many times larger than the next would flatten it
_MOST_PANELS, _COLUMNS = 15, 3  # what fits a screen or two
_MARKED_BANDS, _NAMED_BANDS = 20, 14  # the most markers and names that fit across the page
_DODGE = 0.5  # of the space for a band, over which the classes' bars are spread
_PAGE_INCHES, _ALONE_INCHES, _ROW_INCHES = 8.8, 4.0, 2.4


@dataclass(frozen=True)
class Subplot:
    """`indices` are of the bands, in the order of `across`. `names` label those positions."""

    title: str
    indices: list[int]
    across: Sequence[float]
    axis: str = ""
    names: Sequence[str] = ()
    is_curve: bool = True


def subplots(bands: Sequence[Band], levels: np.ndarray) -> list[Subplot]:
    """`levels` gives the size of each band's values, which tells units apart where names do not."""
    copies = defaultdict(list)
    for index, band in enumerate(bands):
        if band.period:
            copies[band.wavelength or band.subject, band.quantity].append(index)
    series = [indices for indices in copies.values() if len(indices) >= _LEAST_DATES]
    in_series = {index for indices in series for index in indices}
    spectra, others = defaultdict(list), defaultdict(list)
    for index, band in enumerate(bands):
        if index in in_series:
            continue
        if band.wavelength and band.wavelength <= LONGEST_NM:
            # A wavelength that comes again is of another date or file, even if nothing says so.
            repeat = sum(b.wavelength == band.wavelength for b in bands[:index] if not b.period)
            spectra[band.quantity, band.when, repeat].append(index)
        else:
            others[band.quantity].append(index)
    found = [_in_time(bands, indices) for indices in series]
    for (quantity, when, _), indices in spectra.items():
        indices.sort(key=lambda index: bands[index].wavelength or 0)
        across = [bands[index].wavelength or 0 for index in indices]
        found.append(Subplot(f"{quantity} {when}".strip(), indices, across, "Wavelength (nm)"))
    for quantity, members in others.items():
        for indices in _by_level(members, levels):
            names = [bands[index].label for index in indices]
            is_curve = not quantity and len(indices) > 1
            found.append(Subplot(quantity, indices, range(len(indices)), "", names, is_curve))
    return found


def signature_figure(
    bands: Sequence[Band], classes: Sequence[MapClass], means: np.ndarray, spreads: np.ndarray
) -> Html:
    """`means` and `spreads` are (classes, bands)."""
    found = subplots(bands, np.max(np.abs(means) + spreads, axis=0))
    shown = found[:_MOST_PANELS]
    columns = 2 if len(shown) == 4 else min(len(shown), _COLUMNS)
    rows = math.ceil(len(shown) / columns)

    def plot(axes: Any, subplot: Subplot, index: int) -> None:
        mean, spread = means[index, subplot.indices], spreads[index, subplot.indices]
        colour, across = classes[index].colour, subplot.across
        if subplot.is_curve and len(mean) > 1:
            marker = "o" if len(mean) <= _MARKED_BANDS / columns else ""
            axes.plot(across, mean, color=colour, marker=marker, markersize=4)
            axes.fill_between(across, mean - spread, mean + spread, color=colour, alpha=0.1, lw=0)
        else:
            shift = _DODGE * ((index + 0.5) / len(classes) - 0.5)
            axes.errorbar(np.add(across, shift), mean, spread, color=colour, fmt="o", markersize=4)

    def draw(figure: Any) -> None:
        for number, subplot in enumerate(shown, 1):
            axes = figure.add_subplot(rows, columns, number)
            for index in range(len(classes)):
                plot(axes, subplot, index)
            _label(axes, subplot, columns)

    size = (_PAGE_INCHES, _ALONE_INCHES if len(shown) == 1 else _ROW_INCHES * rows + 0.5)
    left_out = page.note(f"These are the first {len(shown)} of {len(found):,} panels.")
    picture = page.figure(draw, "Mean spectrum and spread of each class", size)
    return page.join([picture, left_out if len(found) > len(shown) else ""])


def _in_time(bands: Sequence[Band], indices: list[int]) -> Subplot:
    times = {index: time for index in indices if (time := bands[index].period)}
    if all(time.has_year for time in times.values()):
        indices = sorted(indices, key=times.__getitem__)
        across = [times[index].start.toordinal() for index in indices]
    else:  # regular periods, which may run over the new year
        across = list(range(len(indices)))
    first = bands[indices[0]]
    title = first.undated or (f"{first.wavelength:g} nm" if first.wavelength else "")
    return Subplot(title, indices, across, "", [bands[index].when for index in indices])


def _by_level(indices: list[int], levels: np.ndarray) -> list[list[int]]:
    """The bands in sets of one magnitude."""
    ranked = np.array(sorted(indices, key=levels.__getitem__))
    lower, higher = levels[ranked[:-1]], levels[ranked[1:]]
    jumps = np.flatnonzero((lower > 0) & (higher > _OTHER_UNIT * lower)) + 1
    return [sorted(members.tolist()) for members in np.split(ranked, jumps)]


def _label(axes: Any, subplot: Subplot, columns: int) -> None:
    axes.set_title(page.literal(subplot.title), fontsize=10)
    axes.set_xlabel(subplot.axis)
    axes.tick_params(labelsize=8)
    if subplot.names:
        step = math.ceil(len(subplot.names) / (_NAMED_BANDS / math.sqrt(columns)))
        names = [page.literal(name) for name in subplot.names[::step]]
        slanted = {"rotation": 35, "ha": "right"} if len(names) > 1 else {}
        axes.set_xticks(subplot.across[::step], names, **slanted)
