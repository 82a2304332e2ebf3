import numpy as np

from qsvm_qgis.core.inputs.bands import Band
from qsvm_qgis.core.inputs.classes import MapClass
from qsvm_qgis.reports.signatures import signature_figure, subplots

WAVELENGTHS = {"B4": 665, "B8": 833, "NDVI": None}


def dated(*times):
    named = [(f"{name} {time}", nm) for time in times for name, nm in WAVELENGTHS.items()]
    return [Band(number, *band) for number, band in enumerate(named, 1)]


def test_a_series_has_a_curve_through_time_for_each_band():
    bands = [*dated("Nov", "Dec", "Jan"), Band(10, "elevation", quantity="terrain")]
    found = subplots(bands, np.ones(10))
    assert [(plot.title, plot.indices) for plot in found] == [
        ("B4", [0, 3, 6]),
        ("B8", [1, 4, 7]),
        ("NDVI", [2, 5, 8]),
        ("terrain", [9]),
    ]
    assert found[0].names == ["Nov", "Dec", "Jan"]
    ones = np.ones((1, 10))
    assert "<img" in signature_figure(bands, [MapClass(1, "a", "#000000")], ones, ones)


def test_two_dates_have_a_spectrum_each():
    found = subplots(dated("2024-06-01", "2024-08-01"), np.ones(6))
    assert [plot.indices for plot in found] == [[0, 1], [3, 4], [2, 5]]
    assert found[1].title == "2024-08-01"


def test_bands_of_other_magnitudes_get_their_own_axes():
    bands = [Band(number, name) for number, name in enumerate(["a", "b", "height", "c"], 1)]
    found = subplots(bands, np.array([0.1, 0.4, 900, 0.2]))
    assert [plot.indices for plot in found] == [[0, 1, 3], [2]]
