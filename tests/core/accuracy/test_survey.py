import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qsvm_qgis.core.accuracy.survey import Design, allocate, estimate
from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.area import PixelAreas
from qsvm_qgis.geo.raster.grid import Grid
from tests.helpers.files import reference_system

EARTH_HECTARES = 51_006_562_172  # the WGS 84 ellipsoid


def test_the_worked_example_of_olofsson_2014():
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    mapped, reference = np.divmod(np.repeat(np.arange(16), counts.ravel()), 4)
    hectares = np.array([200_000, 150_000, 3_200_000, 6_450_000]) * 0.09
    design = Design(mapped, np.full(640, 0.09), hectares)
    result = estimate(design, reference, mapped, 4, Progress())
    overall = design.share(reference == mapped, np.ones(640, bool))
    assert result.areas[0] == pytest.approx((235_086 * 0.09, 68_418 * 0.09), abs=1)
    assert [round(user.value, 2) for user in result.users_accuracy] == [0.88, 0.73, 0.93, 0.96]
    assert result.producers_accuracy[0].value == pytest.approx(0.75, abs=0.005)
    assert overall.value == pytest.approx(0.9465, abs=1e-4)

    # The variances of the accuracies, by the closed forms for strata that are the map's classes.
    sizes = counts.sum(axis=1)
    shares = counts / sizes[:, None]
    terms = hectares[:, None] ** 2 * shares * (1 - shares) / (sizes[:, None] - 1)
    found = hectares[0] * shares[0, 0] / (hectares @ shares[:, 0])
    spread = (1 - found) ** 2 * terms[0, 0] + found**2 * terms[1:, 0].sum()
    errors = [
        math.sqrt(np.trace(terms)) / hectares.sum(),
        math.sqrt(terms[0, 0]) / hectares[0],
        math.sqrt(spread) / (hectares @ shares[:, 0]),
    ]
    ours = [overall, result.users_accuracy[0], result.producers_accuracy[0]]
    assert [share.margin / 1.96 for share in ours] == pytest.approx(errors, rel=1e-4)


@pytest.mark.parametrize("strata_are_classes", [True, False])
def test_intervals_cover_the_truth_about_95_times_in_100(strata_are_classes):
    rng = np.random.default_rng(0)
    size = 100_000
    truth = rng.choice(4, size, p=[0.5, 0.3, 0.15, 0.05])
    areas = rng.uniform(0.5, 1, size) + 0.3 * (truth == 0)
    strata, other = (
        np.where(rng.random(size) < 0.8, truth, rng.integers(4, size=size)) for _ in range(2)
    )
    mapped = strata if strata_are_classes else other
    members = [np.flatnonzero(strata == index) for index in range(4)]
    counts, stratum_areas = allocate(np.bincount(strata), 500), np.bincount(strata, areas)
    wanted = [*np.bincount(truth, areas), np.average(truth == mapped, weights=areas)]
    covered = []
    for _ in range(500):
        rows = np.concatenate(
            [rng.choice(m, n, False) for m, n in zip(members, counts, strict=True)]
        )
        design = Design(strata[rows], areas[rows], stratum_areas)
        totals = [design.total(truth[rows] == index) for index in range(4)]
        overall = design.share(truth[rows] == mapped[rows], np.ones(len(rows), bool))
        values, margins = np.array([*totals, overall]).T
        covered.append(np.abs(values - wanted) <= margins)
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_the_ceiling_covers_a_rare_class_that_hides_in_large_ones():
    rng = np.random.default_rng(0)
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    sizes, areas = counts.sum(axis=1), np.array([2, 1.5, 32, 64.5])
    shares, mapped = counts / sizes[:, None], np.repeat(np.arange(4), sizes)
    design, true_areas = Design(mapped, np.full(640, 1e-6), areas), areas @ shares
    covered = []
    draws = [rng.choice(4, (500, n), p=p) for n, p in zip(sizes, shares, strict=True)]
    for truth in np.hstack(draws):
        result = estimate(design, truth, mapped, 4, Progress())
        values, margins = np.array(result.areas).T
        covered.append((values - margins <= true_areas) & (true_areas <= result.ceilings))
    assert np.mean(covered, axis=0).min() > 0.93


@given(st.lists(st.integers(1, 10**9), min_size=1, max_size=20), st.integers(40, 5000))
def test_an_allocation_spends_the_points_and_leaves_no_class_out(pixels, count):
    points = allocate(np.array(pixels), count)
    assert points.sum() == min(count, sum(pixels))
    assert np.all(points <= pixels)
    assert np.all(points >= np.minimum(pixels, 2))


def test_rare_classes_get_a_floor_and_the_rest_their_share():
    assert allocate(np.array([6000, 3000, 70, 3]), 353).tolist() == [204, 102, 44, 3]


def test_too_few_points_are_refused():
    with pytest.raises(InputError, match="need at least 6"):
        allocate(np.array([9, 9, 9]), 5)


@pytest.mark.parametrize(
    ("epsg", "size", "transform", "hectares"),
    [
        (4326, (720, 360), (-180, 0.5, 0, 90, 0, -0.5), EARTH_HECTARES),
        (4326, (360, 180), (0, 1, 0, 90, 0, -1), EARTH_HECTARES),
        (3035, (300, 300), (4e6, 60, 80, 3e6, 80, -60), 90_000),  # equal-area, rotated
        (32633, (10, 10), (499_500, 100, 0, 4e6, 0, -100), 100 / 0.9996**2),
        (2264, (10, 10), (2e6, 1000, 0, 700_000, 0, -1000), 929.034 / 0.99988**2),  # US feet
        (3857, (10, 10), (0, 100, 0, 8_400_238, 0, -100), 25.084),  # at 60° north
        (3413, (11, 11), (-550, 100, 0, 550, 0, -100), 121 / 0.969858**2),  # over the pole
    ],
)
def test_pixel_areas_are_those_on_the_ground(epsg, size, transform, hectares):
    grid = Grid(*size, transform, reference_system(epsg).ExportToWkt())
    areas = np.broadcast_to(PixelAreas(grid).within(grid.window), size[::-1])
    assert areas.sum() == pytest.approx(hectares, rel=1e-4)
