"""Each algorithm's output goes into the algorithms that should take it.

All outputs come from one scene of three stripes, so each step's right answer is known.
"""

import shutil
from functools import cached_property

import numpy as np
import pytest
from osgeo import gdal, ogr, osr
from qgis.core import QgsVectorLayer

from tests.helpers import pdfs
from tests.helpers.covers import COVERS, LABELS, NAMES, QUICK, SHAPES, TRUTH, Study, counts
from tests.helpers.files import (
    EPSG,
    NORTH,
    PIXEL,
    WEST,
    box,
    read_features,
    read_raster,
    reference_system,
)

FAST = {**QUICK, "METHOD": "classical"}
STRIPE, HECTARES = 20 * 48, 9.6
DAYS = ("2024-06-03", "2024-07-03")


class Outputs(Study):
    """A property for each output, which is made when a test first asks for it."""

    def out(self, algorithm, ending="tif", name="OUTPUT", **parameters):
        path = self.folder / self._name(ending)
        self.outcome = self.run(algorithm, **{name: path}, **parameters)
        return path

    def learn(self, algorithm, **parameters):
        """The map and the model."""
        model = self.folder / self._name("qsvm")
        parameters = {"INPUT": self.dated[0], **FAST, **parameters}
        return self.out(algorithm, OUTPUT_MODEL=model, **parameters), model

    def rows(self, algorithm, **parameters):
        return read_features(self.out(algorithm, "gpkg", **parameters))

    def labelled(self, path, field):
        """As a user would label the features."""
        with gdal.ExceptionMgr(), ogr.ExceptionMgr(), ogr.Open(str(path), 1) as file:
            layer = file.GetLayer(0)
            for feature in list(layer):
                x = feature.GetGeometryRef().Centroid().GetX()
                feature[field] = COVERS[int((x - WEST) / PIXEL) // 20]
                layer.SetFeature(feature)
        return path

    @cached_property
    def dated(self):
        return [self.raster(counts(), f"scene_{day}.tif", names=NAMES) for day in DAYS]

    @cached_property
    def classes(self):
        return {"SAMPLES": self.features(), "FIELD": "cover"}

    @cached_property
    def values(self):
        measured = [COVERS.index(label) + 1.0 for label in LABELS]
        return {"SAMPLES": self.features(labels=measured), "FIELD": "cover"}

    @cached_property
    def stripes(self):
        return self.features([box(20 * n, 0, 20, 48) for n in range(3)], COVERS)

    @cached_property
    def classifier(self):
        return self.learn("trainclassifier", **self.classes)

    @cached_property
    def regressor(self):
        return self.learn("trainregressor", VARIABLE="generic", **self.values)

    # Scenes

    @cached_property
    def stackbands(self):
        names = (f"{DAYS[0]}_{name}.tif" for name in NAMES)
        files = [str(self.raster(band, name)) for band, name in zip(counts(), names, strict=True)]
        return self.out("stackbands", INPUTS=files)

    @cached_property
    def stackdates(self):
        return self.out("stackdates", INPUTS=list(map(str, self.dated)))

    @cached_property
    def matchscene(self):
        brighter = self.raster(counts() * 1.3 + 50, f"brighter_{DAYS[1]}.tif", names=NAMES)
        return self.out("matchscene", INPUT=brighter, REFERENCE=self.dated[0])

    # Maps of classes

    @property
    def trainclassifier(self):
        return self.classifier[0]

    @cached_property
    def classifyraster(self):
        return self.out("classifyraster", INPUT=self.dated[1], MODEL=self.classifier[1])

    @cached_property
    def updatemap(self):
        return self.out("updatemap", INPUT=self.dated[1], MAP=self.trainclassifier)

    @cached_property
    def sievemap(self):
        return self.out("sievemap", INPUT=self.trainclassifier)

    @cached_property
    def correctmap(self):
        """Swaps two stripes, and swaps them back."""
        swapped = self.painted(self.trainclassifier, [COVERS[1], COVERS[0]])
        return self.painted(swapped, COVERS[:2])

    def painted(self, drawn, labels):
        stripes = [box(20 * n, 0, 20, 48) for n in range(len(labels))]
        corrections = self.features(stripes, labels, **{"class": labels})
        return self.out("correctmap", INPUT=drawn, CORRECTIONS=corrections)

    @cached_property
    def mapchange(self):
        return self.out("mapchange", BEFORE=self.trainclassifier, AFTER=self.classifyraster)

    # Maps of values

    @property
    def trainregressor(self):
        return self.regressor[0]

    @cached_property
    def estimateraster(self):
        return self.out("estimateraster", INPUT=self.dated[1], MODEL=self.regressor[1])

    @cached_property
    def estimates_by_month(self):
        return self.series("month")

    def series(self, period):
        maps = [str(self.trainregressor), str(self.estimateraster)]
        return self.out("stackdates", INPUTS=maps, PERIOD=period)

    @cached_property
    def estimates_by_ten_days(self):
        return self.series("ten-days")

    @cached_property
    def estimates_by_quarter(self):
        return self.series("quarter")

    @cached_property
    def applicability(self):
        values = counts()
        values[:, :4] = values[::-1, :4]  # unlike any cover
        given = {"INPUT": self.raster(values, names=NAMES), "MODEL": self.classifier[1]}
        unused = self.folder / "unused.tif"
        return self.out("classifyraster", name="OUTPUT_APPLICABILITY", OUTPUT=unused, **given)

    # Features with a class

    @cached_property
    def createtraininglayer(self):
        path = self.out("createtraininglayer", "gpkg", INPUT=self.scene, CLASSES=",".join(COVERS))
        with gdal.ExceptionMgr(), ogr.ExceptionMgr(), ogr.Open(str(path), 1) as file:
            for shape in SHAPES:
                feature = ogr.Feature(file.GetLayer(0).GetLayerDefn())
                feature.SetGeometry(ogr.CreateGeometryFromWkt(shape))
                file.GetLayer(0).CreateFeature(feature)
        return {"SAMPLES": self.labelled(path, "class"), "FIELD": "class"}

    @cached_property
    def extractspectra(self):
        path = self.out("extractspectra", "gpkg", INPUT=self.dated[0], **self.classes)
        return {"SAMPLES": path, "FIELD": "cover"}

    @cached_property
    def addsuggestions(self):
        sites = self.out("suggestsamples", "gpkg", INPUT=self.scene, COUNT=3, **self.classes)
        drawn = shutil.copy(self.classes["SAMPLES"], self.folder / "grown.gpkg")
        added = self.run("addsuggestions", SUGGESTIONS=self.labelled(sites, "cover"), SAMPLES=drawn)
        assert added["ADDED"] == 3
        return {"SAMPLES": drawn, "FIELD": "cover"}

    @cached_property
    def createvalidationpoints(self):
        path = self.out("createvalidationpoints", "gpkg", INPUT=self.trainclassifier, COUNT=30)
        return {"SAMPLES": self.labelled(path, "reference"), "FIELD": "reference"}

    @cached_property
    def vectorizemap(self):
        path = self.out("vectorizemap", "gpkg", INPUT=self.trainclassifier)
        return {"SAMPLES": path, "FIELD": "name"}

    @cached_property
    def classareas(self):
        given = {"INPUT": self.trainclassifier, "ZONES": self.classes["SAMPLES"]}
        path = self.out("classareas", "gpkg", "OUTPUT_ZONES", OUTPUT="memory:", **given)
        return {"SAMPLES": path, "FIELD": "majority"}

    @cached_property
    def predictfeatures(self):
        table, model = self.extractspectra["SAMPLES"], self.classifier[1]
        path = self.out("predictfeatures", "gpkg", INPUT=table, MODEL=model)
        return {"SAMPLES": path, "FIELD": "predicted"}

    # Features with a value

    @cached_property
    def importseabass(self):
        to_degrees = osr.CoordinateTransformation(reference_system(EPSG), reference_system(4326))
        lines = ["/begin_header", "/missing=-999", "/delimiter=comma", "/fields=lon,lat,lai"]
        lines += ["/units=degrees,degrees,none", "/end_header"]
        for column in (5, 25, 45):
            for row in (5, 20, 40):
                centre = WEST + (column + 0.5) * PIXEL, NORTH - (row + 0.5) * PIXEL
                east, north, _ = to_degrees.TransformPoint(*centre)
                lines.append(f"{east:.7f},{north:.7f},{TRUTH[row, column]}.001")
        (source := self.folder / "stations.sb").write_text("\n".join(lines) + "\n")
        return {"SAMPLES": self.out("importseabass", "gpkg", INPUT=source), "FIELD": "lai"}

    @cached_property
    def extractspectra_of_values(self):
        path = self.out("extractspectra", "gpkg", INPUT=self.dated[0], **self.importseabass)
        return {"SAMPLES": path, "FIELD": "lai"}


def assert_stripes(path):
    """Whatever their codes."""
    codes = read_raster(path)
    first = codes[0, ::20]
    assert len(set(first)) == 3 and np.array_equal(codes, first[TRUTH - 1])


def assert_near_truth(values, truth=TRUTH):
    assert np.abs(np.subtract(values, truth)).max() < 0.35


# What takes a scene


def scene_classified(made, scene):
    drawn, model = made.learn("trainclassifier", INPUT=scene, **made.classes)
    assert_stripes(drawn)
    assert_stripes(made.out("classifyraster", INPUT=scene, MODEL=model))


def scene_updating(made, scene):
    assert_stripes(made.out("updatemap", INPUT=scene, MAP=made.trainclassifier))


def scene_estimated(made, scene):
    drawn, model = made.learn("trainregressor", INPUT=scene, VARIABLE="generic", **made.values)
    assert_near_truth(read_raster(drawn))
    assert_near_truth(read_raster(made.out("estimateraster", INPUT=scene, MODEL=model)))


def scene_extracted(made, scene):
    rows = made.rows("extractspectra", INPUT=scene, **made.classes)
    assert sorted(row["cover"] for row in rows) == sorted(LABELS * 16)


def scene_suggested_on(made, scene):
    rows = made.rows("suggestsamples", INPUT=scene, COUNT=2, **made.classes)
    assert [row["rank"] for row in rows] == [1, 2]


def scene_drawn_on(made, scene):
    path = made.out("createtraininglayer", "gpkg", INPUT=scene, CLASSES="a")
    assert QgsVectorLayer(str(path)).crs().postgisSrid() == EPSG


def assert_same_pattern(result, source):
    """Whatever their storage."""
    assert np.corrcoef(read_raster(result).ravel(), read_raster(source).ravel())[0, 1] > 0.999


def scene_matched(made, scene):
    assert_same_pattern(made.out("matchscene", INPUT=scene, REFERENCE=scene), scene)


def stacked(made, raster):
    assert_same_pattern(made.out("stackbands", INPUTS=[str(raster)]), raster)


def stacked_by_date(made, raster):
    assert_same_pattern(made.out("stackdates", INPUTS=[str(raster)]), raster)


def restacked(period):
    def stacked_again(made, series):
        again = made.out("stackdates", INPUTS=[str(series)], PERIOD=period)
        np.testing.assert_allclose(read_raster(again), read_raster(series), rtol=1e-3)
        assert made.outcome["FILLED_SHARE"] == 0

    return stacked_again


# What takes a map of classes


def map_measured(made, drawn):
    rows = made.rows("classareas", INPUT=drawn)
    assert [row["pixels"] for row in rows if row["pixels"]] == [STRIPE] * 3


def map_sieved(made, drawn):
    assert_stripes(made.out("sievemap", INPUT=drawn))


def map_corrected(made, drawn):
    codes = read_raster(drawn)
    corrected = read_raster(made.painted(drawn, [int(codes[0, 20])]))
    assert np.array_equal(corrected, np.where(TRUTH == 1, codes[0, 20], codes))


def map_reported(made, drawn):
    text = pdfs.text_of(made.out("reportmap", "pdf", INPUT=drawn))
    assert text.count("9.61 33.3%") == 3 and "cannot be read" not in text


def map_vectorized(made, drawn):
    hectares = [row["hectares"] for row in made.rows("vectorizemap", INPUT=drawn)]
    assert hectares == pytest.approx([HECTARES] * 3, rel=0.01)


def map_compared(made, drawn):
    assert_stripes(made.out("mapchange", BEFORE=drawn, AFTER=drawn))
    assert made.outcome["CHANGED_SHARE"] == 0


def map_given_points(made, drawn):
    assert len(made.rows("createvalidationpoints", INPUT=drawn, COUNT=12)) == 12


def map_assessed(made, drawn):
    made.out("assessaccuracy", "html", "OUTPUT_REPORT", INPUT=drawn, LABELS=drawn)
    assert made.outcome["OVERALL_ACCURACY"] == 1


def map_as_labels(made, drawn):
    assert_stripes(made.learn("trainclassifier", LABELS=drawn, MAX_SAMPLES=50)[0])


def map_updated(made, drawn):
    assert np.array_equal(
        read_raster(made.out("updatemap", INPUT=made.scene, MAP=drawn)), read_raster(drawn)
    )


def map_as_mask(made, drawn):
    given = {"INPUT": made.scene, "MODEL": made.classifier[1]}
    made.out("classifyraster", MASK=drawn, MASK_VALUES=str(read_raster(drawn)[0, 0]), **given)
    assert made.outcome["CLASS_PIXELS"] == {"crop": 0, "forest": STRIPE, "water": STRIPE}


def flags_as_mask(made, flags):
    rows = made.rows("classareas", INPUT=made.trainclassifier, MASK=flags)
    assert [row["pixels"] for row in rows] == [STRIPE - 4 * 20] * 3


# What takes a map of values


def values_followed(made, drawn):
    rows = made.rows("timeseries", INPUTS=[str(drawn)], ZONES=made.stripes)
    assert {row["zone"] for row in rows} == set(COVERS)
    assert_near_truth([row["median"] for row in rows], [COVERS.index(r["zone"]) + 1 for r in rows])


def values_assessed(made, drawn):
    made.out("assessaccuracy", "html", "OUTPUT_REPORT", INPUT=drawn, **made.importseabass)
    assert made.outcome["MAE"] < 0.2


def values_as_labels(made, drawn):
    given = {"LABELS": drawn, "VARIABLE": "generic", "MAX_SAMPLES": 60}
    assert_near_truth(read_raster(made.learn("trainregressor", **given)[0]))


# What takes features with a class


def samples_trained_on(made, samples):
    made.learn("trainclassifier", MAX_SAMPLES=50, **samples)
    assert made.outcome["CLASS_PIXELS"] == dict.fromkeys(COVERS, STRIPE)


def samples_extracted(made, samples):
    rows = made.rows("extractspectra", INPUT=made.dated[0], MAX_SAMPLES=5, **samples)
    assert sorted(row[samples["FIELD"]] for row in rows) == sorted(COVERS * 5)


def samples_as_reference(made, samples):
    made.out("assessaccuracy", "html", "OUTPUT_REPORT", INPUT=made.trainclassifier, **samples)
    assert made.outcome["OVERALL_ACCURACY"] == 1


def points_as_check_points(made, points):
    given = {"INPUT": made.correctmap, "CHECK_POINTS": points["SAMPLES"]}
    assert "Overall accuracy 100.0%" in pdfs.text_of(made.out("reportmap", "pdf", **given))


def samples_given_suggestions(made, samples):
    rows = made.rows("suggestsamples", INPUT=made.dated[0], COUNT=2, **samples)
    assert len(rows) == 2 and {row["suggested"] for row in rows} <= set(COVERS)


def samples_compared_on(made, samples):
    given = {"INPUT": made.dated[0], "MAX_SAMPLES": 12, **QUICK, "METHOD": ["classical"]}
    assert made.rows("comparemethods", **given, **samples)[0]["accuracy"] == 1


def polygons_as_zones(made, samples):
    given = {"INPUT": made.trainclassifier, "ZONES": samples["SAMPLES"], "OUTPUT": "memory:"}
    rows = read_features(made.out("classareas", "gpkg", "OUTPUT_ZONES", **given))
    assert all(row["majority"] == row[samples["FIELD"]] for row in rows) and len(rows) >= 3


def polygons_as_mask(made, samples):
    given = {"INPUT": made.trainclassifier, "MASK": samples["SAMPLES"]}
    layer = QgsVectorLayer(str(samples["SAMPLES"]))
    area = sum(feature.geometry().area() for feature in layer.getFeatures())
    assert sum(row["pixels"] for row in made.rows("classareas", **given)) == area / PIXEL**2


def polygons_as_corrections(made, samples):
    made.out(
        "correctmap",
        INPUT=made.painted(made.trainclassifier, ["water"]),
        CORRECTIONS=samples["SAMPLES"],
    )
    assert made.outcome["CORRECTED_PIXELS"] == 3 * 16


def table_classified(made, samples):
    rows = made.rows("predictfeatures", INPUT=samples["SAMPLES"], MODEL=made.classifier[1])
    assert [row["predicted"] for row in rows] == [row["cover"] for row in rows] != []


# What takes features with a value


def stations_trained_on(made, stations):
    assert_near_truth(read_raster(made.learn("trainregressor", VARIABLE="generic", **stations)[0]))


def stations_as_reference(made, stations):
    made.out("assessaccuracy", "html", "OUTPUT_REPORT", INPUT=made.estimateraster, **stations)
    assert made.outcome["MAE"] < 0.2


def stations_as_zones(made, stations):
    rows = made.rows("timeseries", INPUTS=[str(made.estimateraster)], ZONES=stations["SAMPLES"])
    assert_near_truth(sorted(row["median"] for row in rows), np.repeat([1, 2, 3], 3))


def table_estimated(made, stations):
    rows = made.rows("predictfeatures", INPUT=stations["SAMPLES"], MODEL=made.regressor[1])
    assert_near_truth([row["predicted"] for row in rows], [row["lai"] for row in rows])


# Outputs of one kind share a writer, so only some of them go to the consumers that are slow.
SCENE = [scene_extracted, scene_drawn_on, scene_matched, stacked, stacked_by_date]
CLASS_MAP = [map_measured, map_sieved, map_vectorized, map_compared, map_given_points]
CLASS_MAP += [map_assessed, map_as_mask, map_corrected]
VALUE_MAP = [values_followed, values_assessed, values_as_labels, stacked, stacked_by_date]
SAMPLES = [samples_trained_on, samples_extracted, samples_as_reference]
POLYGONS = [polygons_as_zones, polygons_as_mask]
STATIONS = [stations_trained_on, stations_as_reference, stations_as_zones]
CONSUMERS = {
    "stackbands": [*SCENE, scene_classified, scene_estimated, scene_suggested_on],
    "stackdates": [*SCENE, scene_classified, scene_estimated, scene_updating],
    "matchscene": [*SCENE, scene_classified],
    "trainclassifier": [*CLASS_MAP, map_as_labels],
    "classifyraster": [*CLASS_MAP, map_reported],
    "updatemap": [*CLASS_MAP, map_reported, map_updated],
    "sievemap": CLASS_MAP,
    "correctmap": CLASS_MAP,
    "mapchange": [*CLASS_MAP, map_as_labels, map_reported],
    "trainregressor": VALUE_MAP,
    "estimateraster": VALUE_MAP,
    "estimates_by_month": [values_followed, stacked, restacked("month")],
    "estimates_by_ten_days": [values_followed, restacked("ten-days")],
    "estimates_by_quarter": [values_followed, restacked("quarter")],
    "applicability": [flags_as_mask],
    "createtraininglayer": [*SAMPLES, *POLYGONS, polygons_as_corrections],
    "addsuggestions": [*SAMPLES, *POLYGONS, samples_given_suggestions],
    "classareas": [*SAMPLES, *POLYGONS],
    "createvalidationpoints": [*SAMPLES, points_as_check_points],
    "extractspectra": [*SAMPLES, table_classified, samples_compared_on],
    "predictfeatures": SAMPLES,
    "vectorizemap": [*SAMPLES, *POLYGONS],
    "importseabass": STATIONS,
    "extractspectra_of_values": [*STATIONS, table_estimated],
}
# Their reports and tables of figures are for people, and Add labelled suggestions takes the sites.
ENDS = {"assessaccuracy", "comparemethods", "timeseries", "checksetup", "suggestsamples"}
ENDS |= {"reportmap"}
PAIRS = [
    pytest.param(producer, consumer, id=f"{producer}-{consumer.__name__}")
    for producer, consumers in CONSUMERS.items()
    for consumer in consumers
]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return Outputs(None, tmp_path_factory.mktemp("chains"))


@pytest.mark.parametrize(("producer", "consumer"), PAIRS)
def test_an_output_serves_as_an_input(run, outputs, producer, consumer):
    outputs.run = run
    consumer(outputs, getattr(outputs, producer))


def test_every_algorithm_has_its_place_in_the_table(qgis_app):
    from qsvm_qgis.algorithms import algorithm_classes

    assert {each.ID for each in algorithm_classes()} <= {*CONSUMERS, *ENDS}
