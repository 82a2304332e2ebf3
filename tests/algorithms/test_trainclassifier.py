"""What Train classifier says of its map, and how true that is."""

import re

import numpy as np
import pytest

from tests.helpers import fields
from tests.helpers.covers import NODATA, UNCLASSIFIED
from tests.helpers.fields import CLOUD, COVERS, LABELS, RIVERS, SHAPES, TRUTH
from tests.helpers.files import box, point, read_features, read_raster, write_features

DEFAULTS = {"METHOD": "joint", "C": None, "GAMMA": None}


def train(study, values=None, shapes=SHAPES, labels=LABELS, columns=None, **parameters):
    scene = study.raster(fields.scene() if values is None else values)
    samples = study.features(shapes, labels, **(columns or {}))
    return study.train(INPUT=scene, SAMPLES=samples, **parameters)


def report(study):
    return (study.folder / "report.html").read_text(encoding="utf-8")


def test_the_figures_are_those_of_the_map_that_is_written(study):
    smoothed = train(study, OUTPUT_REPORT=study.folder / "report.html")
    codes = read_raster(study.map) - 1
    plain = train(study, SMOOTHING="off")
    right, right_by_pixel = np.mean(codes == TRUTH), np.mean(read_raster(study.map) - 1 == TRUTH)
    assert right > 0.97 and right_by_pixel < 0.9
    assert (codes[RIVERS] == COVERS.index("water")).all()
    assert smoothed["OVERALL_ACCURACY"] == pytest.approx(right, abs=0.03)
    assert smoothed["ACCURACY_BY_PIXEL"] == plain["OVERALL_ACCURACY"] < 0.92
    assert smoothed["ACCURACY_LOW"] < right <= smoothed["ACCURACY_HIGH"]
    assert smoothed["CLASS_PIXELS"] == dict(zip(COVERS, np.bincount(codes.ravel()), strict=True))
    beside = f"By pixel, without smoothing, it is {plain['OVERALL_ACCURACY']:.1%}"
    assert beside in smoothed.log and beside in report(study) and "By pixel" not in plain.log


@pytest.mark.parametrize(("smoothing", "noise"), [("off", 90), ("normal", 400)])
def test_confidence_is_about_the_share_that_is_right(study, smoothing, noise):
    path = study.folder / "confidence.tif"
    train(study, fields.scene(noise=noise), SMOOTHING=smoothing, OUTPUT_CONFIDENCE=path)
    right, confidence = (read_raster(study.map) - 1 == TRUTH).ravel(), read_raster(path).ravel()
    tenths = np.minimum(confidence * 10, 9).astype(int)
    assert 0.6 < right.mean() < 0.9
    assert np.abs(np.bincount(tenths, confidence - right)).sum() / len(right) < 0.08
    assert right[confidence > 0.9].mean() > right[confidence < 0.7].mean() + 0.15


def test_cloud_is_unclassified_unless_a_class_is_forced(study):
    values = fields.scene()
    values[:, 5:15, 5:15] = CLOUD
    assert train(study, values)["UNCLASSIFIED_PIXELS"] == 100
    assert (read_raster(study.map)[5:15, 5:15] == UNCLASSIFIED).all()
    train(study, values, FORCE_CLASS=True)
    assert not np.isin(read_raster(study.map), (UNCLASSIFIED, NODATA)).any()


@pytest.mark.parametrize(("force", "right"), [(False, 17), (True, 18)])
def test_a_held_out_polygon_that_is_unclassified_counts_as_wrong(study, force, right):
    values = fields.scene(noise=20)
    values[:, 22:26, 4:8] = CLOUD
    outcome = train(study, values, FORCE_CLASS=force, OUTPUT_REPORT=study.folder / "report.html")
    assert ("Unclassified" in report(study)) != force
    assert outcome["OVERALL_ACCURACY"] == pytest.approx(right / 18)


def test_suggested_samples_stay_out_of_the_figure(study):
    hard = [box(x, 8, 3, 3) for x in (2, 14, 26)]
    given = fields.scene(noise=20), [*SHAPES, *hard], [*LABELS, "soy", "soy", "water"]
    marks = {"suggested": [None] * len(SHAPES) + ["maize"] * 3}
    unmarked, marked = train(study, *given), train(study, *given, marks)
    assert marked["OVERALL_ACCURACY"] > 0.99 > 0.95 > unmarked["OVERALL_ACCURACY"]
    assert "harder than the scene: 0% on 3 of them" in marked.log
    train(study, *given, {"suggested": ["maize"] * 21}, OUTPUT_REPORT=study.folder / "report.html")
    assert ">No figure<" in report(study)


def test_few_polygons_give_a_range_in_place_of_a_figure(study):
    few = train(study, None, SHAPES[::3], LABELS[::3], OUTPUT_REPORT=study.folder / "report.html")
    assert "are too few" in few.log
    assert f">{few['ACCURACY_LOW']:.0%} to {few['ACCURACY_HIGH']:.0%}<" in report(study)
    assert few["ACCURACY_LOW"] < 0.65


def test_a_class_of_three_pixels_is_mapped_where_it_is_distinct_and_named_where_it_is_not(study):
    values = fields.scene()
    for place in np.s_[:, 30:33, 12:15], np.s_[:, 50:52, 70:72]:
        values[place] += np.array([250, 0, 350, -300])[:, None, None]
    values[:, 26, 40:43] = fields.SPECTRA[fields.MAIZE, :, None]
    big = [box(x, y, 20, 10) for x in (2, 26) for y in (36, 48, 72)] + [box(50, 56, 30, 12)]
    shapes = [*SHAPES, *big, box(12, 30, 3, 1), box(40, 26, 3, 1)]
    labels = [*LABELS, *["maize"] * 6, "soy", "barn", "sweetcorn"]
    outcome = train(study, values, shapes, labels, **DEFAULTS)
    barns = read_raster(study.map) == 1
    assert barns[30:33, 12:15].sum() >= 7 and barns[50:52, 70:72].sum() >= 3 and barns.sum() < 20
    assert outcome["CLASS_PIXELS"]["sweetcorn"] < 2
    assert "even where it was drawn: 'sweetcorn'" in outcome.log


def test_where_only_some_places_are_mapped_every_polygon_is_still_checked(study):
    """The polygons lie 128 pixels apart, which makes too many places to map around."""
    truth, doubted = np.arange(480) % 2, study.folder / "doubted.gpkg"
    scene = np.uint8([[[50, 200]], [[90, 20]]])[..., truth].repeat(128, axis=2)
    shapes = [box(128 * index + 60, 0, 3, 1) for index in range(len(truth))]
    names = [COVERS[index] for index in truth]
    names[0], names[-1] = names[-1], names[0]
    outcome = train(study, scene, shapes, names, OUTPUT=None, OUTPUT_CONTRADICTED=doubted)
    assert int(re.search(r"validated at (\d+) of the samples' 480", outcome.log)[1]) < 400
    assert {row["sample_id"]: row["agreement"] for row in read_features(doubted)} == {1: 0, 480: 0}


def test_many_classes_far_apart_are_validated_by_pixel(study):
    """Each class fills a square of 128 pixels, and each of its two features spans that square."""
    rng, count = np.random.default_rng(0), 64
    spectra = rng.integers(0, 250, (3, 1, count), np.uint8)
    scene = study.raster(spectra.repeat(128, axis=1).repeat(128, axis=2))
    shapes = [
        f"MULTIPOINT ({point(left, top)[6:]}, {point(left + 127, 127 - top)[6:]})"
        for left in range(0, 128 * count, 128)
        for top in (0, 127)
    ]
    labels, groups = np.arange(2 * count) // 2, np.arange(2 * count)
    samples = write_features(study.folder / "many.gpkg", shapes, cover=labels, site=groups)
    given = {"INPUT": scene, "SAMPLES": samples, "GROUP": "site", "MAX_SAMPLES": 4}
    outcome = study.train(**given, OUTPUT=None)
    assert "figures are those of the map without smoothing" in outcome.log
    assert outcome["OVERALL_ACCURACY"] == outcome["ACCURACY_BY_PIXEL"] > 0.9


@pytest.mark.parametrize(
    ("given", "listed"),
    [
        ({"METHOD": "classical", "SOLVER": "neal", "READS": 5}, {"GAMMA", "C"}),
        ({"KERNEL": "linear", "READS": 5, "BALANCE": True}, {"SOLVER", "READS", "BALANCE", "C"}),
    ],
)
def test_the_report_folds_its_details_and_lists_only_what_took_effect(study, given, listed):
    idle = {"QPU_BUDGET": 3, "TOPOLOGY": "zephyr", "BASE": 3, "MASK_INVERT": True}
    study.train(OUTPUT_MODEL=None, OUTPUT_REPORT=study.folder / "report.html", **idle, **given)
    assert study.map.exists() and not study.model.exists()
    names = set(re.findall(r"(\w+)=", re.search("<code>(.*)</code>", report(study))[1]))
    assert names == {"INPUT", "SAMPLES", "FIELD", "SMOOTHING", "METHOD", "KERNEL", "SEED", *listed}
    on_show = re.sub('<details>.*?</details>|base64,[^"]*', "", report(study), flags=re.S)
    assert "agreement with the polygons" in on_show and not re.search("QUBO|γ|Tuning", on_show)
