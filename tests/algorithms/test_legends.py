"""Every reader of a map of classes gives its codes the same meaning."""

import numpy as np
import pytest
from osgeo import gdal, ogr

from qsvm_qgis.core.inputs.classes import MapClass
from tests.helpers.covers import TRUTH
from tests.helpers.files import box, point, read_features, read_raster
from tests.helpers.maps import write_map
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")

STRIPE = 20 * 48


def foreign(study, codes, names=(), **options):
    path = study.raster(np.asarray(codes, np.uint8), **options)
    if names:
        with gdal.ExceptionMgr(), gdal.Open(str(path), gdal.GA_Update) as raster:
            raster.GetRasterBand(1).SetCategoryNames(list(names))
    return path


def with_arcgis_table(path, labels):
    table, codes = path.with_name("table.dbf"), read_raster(path)
    with ogr.ExceptionMgr(), ogr.GetDriverByName("ESRI Shapefile").CreateDataSource(table) as file:
        layer = file.CreateLayer("table", None, ogr.wkbNone)
        for name, kind in ("Value", ogr.OFTInteger), ("Count", ogr.OFTReal), ("L3", ogr.OFTString):
            layer.CreateField(ogr.FieldDefn(name, kind))
        for code, label in enumerate(labels, 1):
            row = ogr.Feature(layer.GetLayerDefn())
            row["Value"], row["Count"], row["L3"] = code, float(np.sum(codes == code)), label
            layer.CreateFeature(row)
    table.rename(f"{path}.vat.dbf")
    return path


def pixels_by_name(study, path):
    table = study.run("classareas", INPUT=path, OUTPUT=study.folder / "areas.gpkg")["OUTPUT"]
    return {row["name"]: row["pixels"] for row in read_features(table)}


def change(study, before, after, pairs=None):
    table = study.folder / "pairs.csv"
    table.write_text(f"before,after\n{pairs}\n")
    given = {"BEFORE": before, "AFTER": after, "CLASS_PAIRS": table if pairs else None}
    return study.run("mapchange", OUTPUT=study.folder / "change.tif", **given)


@pytest.mark.parametrize("labels", [("", "", ""), ("crop", "forest", "water")])
def test_the_counts_in_an_attribute_table_are_no_names(study, labels):
    path = with_arcgis_table(foreign(study, TRUTH[:, 5:]), labels)
    names = [label or str(code) for code, label in enumerate(labels, 1)]
    assert pixels_by_name(study, path) == dict(zip(names, [720, STRIPE, STRIPE], strict=True))


def test_another_programs_unclassified_is_no_cover(study):
    names, cloudy = ("Unclassified", "crop", "forest", "water"), TRUTH.copy()
    cloudy[:30] = 0
    before, after = foreign(study, TRUTH, names), foreign(study, cloudy, names)
    assert change(study, before, after)["CHANGED_SHARE"] == 0
    given = {"ZONES": study.features([box(0, 0, 20, 48)], ["a"]), "OUTPUT": "memory:"}
    zones = study.run("classareas", INPUT=after, OUTPUT_ZONES=study.folder / "z.gpkg", **given)
    assert read_features(zones["OUTPUT_ZONES"])[0]["majority"] == "crop"


def test_a_reference_with_the_code_of_unclassified_is_no_label(study):
    cloudy = TRUTH.copy()
    cloudy[:30] = 0
    path = foreign(study, cloudy, ("Unclassified", "crop", "forest", "water"))
    samples = study.features([point(1, 1), point(2, 1), point(3, 1), point(1, 40)], [0, 0, 1, 1])
    given = {"SAMPLES": samples, "FIELD": "cover", "OUTPUT_REPORT": study.folder / "r.html"}
    outcome = study.run("assessaccuracy", INPUT=path, **given)
    assert outcome["OVERALL_ACCURACY"] == 0.5 and "without a label: id 1, 2" in outcome.log


def test_an_undeclared_zero_is_nodata_only_around_a_region(study):
    clipped = foreign(study, np.pad(TRUTH, 3))
    assert pixels_by_name(study, clipped) == dict.fromkeys("123", STRIPE)
    report = {"OUTPUT_REPORT": study.folder / "r.html"}
    truth = foreign(study, np.pad(TRUTH, 3, "edge"))
    assert (
        study.run("assessaccuracy", INPUT=clipped, LABELS=truth, **report)["OVERALL_ACCURACY"] == 1
    )
    assert pixels_by_name(study, foreign(study, TRUTH - 1)) == dict.fromkeys("012", STRIPE)
    assert set(pixels_by_name(study, foreign(study, np.pad(TRUTH == 2, 3)))) == {"0", "1"}


def test_the_background_of_one_class_is_a_class(study):
    names = ("Background", "building")
    before, after = (foreign(study, least < TRUTH, names) for least in (2, 1))
    assert change(study, before, after)["CHANGED_SHARE"] == pytest.approx(1 / 3)


def test_zero_is_a_label_beside_another_nodata_value(study):
    labels = foreign(study, np.where(np.arange(48)[:, None] % 16 < 2, TRUTH - 1, 255), nodata=255)
    study.train(SAMPLES=None, LABELS=labels)
    assert np.array_equal(read_raster(study.map), TRUTH - 1)


def test_legends_that_differ_are_refused_until_a_table_pairs_them(study):
    before = foreign(study, TRUTH, ("", "crop", "forest", "water"))
    split = np.where((TRUTH == 2) & (np.arange(48)[:, None] < 9), 4, TRUTH)
    after = foreign(study, split, ("", "crops", "oak", "water", "pine"))
    with refused("'crop' is mostly 'crops'.*CLASS_PAIRS"):
        change(study, before, after)
    with refused("'forest' is mostly 'oak'"):
        change(study, before, after, "crop,crops")
    with refused("'fir', which is not a class of AFTER"):
        change(study, before, after, "forest,fir")
    paired = change(study, before, after, "Crop,crops\nforest,oak\n2,4")
    assert paired["CHANGED_SHARE"] == 0
    assert "forest → forest" in pixels_by_name(study, paired["OUTPUT"])
    replanted = change(study, before, after, "crop,crops\nforest,\n,oak")
    assert (
        replanted["CHANGED_SHARE"] == pytest.approx(1 / 3) and "AFTER has 'pine'" in replanted.log
    )


def test_bare_codes_that_were_renumbered_are_refused(study):
    before, after = foreign(study, TRUTH), foreign(study, 4 - TRUTH)
    with refused("'1' is mostly '3'"):
        change(study, before, after)
    assert change(study, before, after, "1,3\n3,1")["CHANGED_SHARE"] == 0
    flooded = change(study, before, foreign(study, np.where(TRUTH == 1, 3, TRUTH)))
    assert flooded["CHANGED_SHARE"] == pytest.approx(1 / 3)


def test_a_crosswalk_may_list_classes_that_the_maps_lack(study):
    before = foreign(study, TRUTH, ("", "crop", "forest", "water"))
    after = foreign(study, np.array([0, 21, 31, 51])[TRUTH])
    crosswalk = "urban,11\ncrop,21\nforest,31\nforest,32\nwater,51"
    paired = change(study, before, after, crosswalk)
    assert paired["CHANGED_SHARE"] == 0 and "Such rows are skipped" in paired.log
    with refused("Only BEFORE has 'water'.*'watr', which is not a class of BEFORE"):
        change(study, before, after, crosswalk.replace("water", "watr"))


def test_crossed_pairs_are_refused_unless_the_ground_bears_them_out(study):
    before = foreign(study, TRUTH, ("", "crop", "forest", "water"))
    crossed = "forest,water\nwater,forest"
    with refused("'forest'.*'water'.*crossed rows"):
        change(study, before, before, crossed)
    misnamed = foreign(study, TRUTH, ("", "crop", "water", "forest"))
    mended = change(study, before, misnamed, crossed)
    assert mended["CHANGED_SHARE"] == 0 and "does not pair 'forest'" in mended.log


def test_small_classes_whose_bare_codes_swap_places_are_named(study):
    codes = np.pad(TRUTH, ((0, 0), (60, 0)), "edge")
    before, after = foreign(study, codes), foreign(study, np.array([0, 1, 3, 2])[codes])
    assert (
        "swap places: from BEFORE to AFTER, '2' is mostly '3'" in change(study, before, after).log
    )
    assert "swap places" not in change(study, before, after, "2,3\n3,2").log


def test_a_table_of_pairs_with_other_fields_gets_no_advice_on_bands(study):
    table, path = study.folder / "pairs.csv", foreign(study, TRUTH)
    table.write_text("from,to\n1,1\n")
    with refused("no field 'before'(?!.*Rrs)"):
        study.run("mapchange", BEFORE=path, AFTER=path, CLASS_PAIRS=table, OUTPUT=study.map)


def test_a_map_of_change_may_have_more_classes_than_a_model(study):
    classes = [MapClass(code, f"c{code}", "#000000") for code in range(25)]
    maps = (
        write_map(study.folder / f"{axis}.tif", codes, classes)
        for axis, codes in enumerate(np.indices((50, 50)) // 2)
    )
    path = change(study, *maps)["OUTPUT"]
    assert len(pixels_by_name(study, path)) == 625
    study.run("sievemap", INPUT=path, MIN_PIXELS=2, OUTPUT=study.map)
    assert np.array_equal(read_raster(study.map), read_raster(path))
    for algorithm, options, count in (
        ("vectorizemap", {}, 625),
        ("createvalidationpoints", {"COUNT": 1250}, 1250),
    ):
        made = study.run(algorithm, INPUT=path, OUTPUT=study.folder / f"{count}.gpkg", **options)
        assert len(read_features(made["OUTPUT"])) == count
