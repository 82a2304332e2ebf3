"""The rasters that analysts bring give the right map, or an error that names the cause."""

import zipfile

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsRasterLayer,
    QgsRasterRange,
)

from tests.helpers.covers import LABELS, NAMES, NODATA, SHAPES, TRUTH, UNCLASSIFIED, counts
from tests.helpers.files import NORTH, WEST, read_raster
from tests.helpers.refusals import refused

pytestmark = pytest.mark.usefixtures("classical")

# Two of its columns lie in the first polygon, which loses 8 pixels.
HOLE = np.zeros(TRUTH.shape, bool)
HOLE[2:10, 2:6] = True


@pytest.fixture(autouse=True)
def gdal_raises():
    with gdal.ExceptionMgr():
        yield


def in_one_band(value, dtype=np.float32, **options):
    def make(study):
        values = counts().astype(dtype)
        values[2, HOLE] = value
        return study.raster(values, **options)

    return make


def with_alpha(study):
    path = study.raster(np.vstack([counts(), [~HOLE * 255]]).astype(np.uint16))
    with gdal.Open(str(path), gdal.GA_Update) as raster:
        raster.GetRasterBand(5).SetColorInterpretation(gdal.GCI_AlphaBand)
    return path


def with_mask_band(study):
    path = study.raster(counts())
    with gdal.Open(str(path), gdal.GA_Update) as raster:
        raster.CreateMaskBand(gdal.GMF_PER_DATASET)
        raster.GetRasterBand(1).GetMaskBand().WriteArray(~HOLE * 255)
    return path


def with_nodata_of_all_bands(study):
    path = study.raster(np.where(HOLE, 0, counts()))
    with gdal.Open(str(path), gdal.GA_Update) as raster:
        raster.SetMetadataItem("NODATA_VALUES", "0 0 0 0")
    return path


def with_users_nodata(study):
    layer = QgsRasterLayer(str(in_one_band(-7, np.int16, scale=1e-4)(study)), "scene")
    layer.dataProvider().setUserNoDataValue(3, [QgsRasterRange(-7.5e-4, -6.5e-4)])
    # QGIS compares these with the scaled values.
    assert layer.dataProvider().block(3, layer.extent(), 60, 48).isNoData(2, 2)
    return layer


HOLED = {
    "one band": in_one_band(-9999, np.int16, nodata=-9999),
    "nan": in_one_band(np.nan),
    "infinity": in_one_band(np.inf),
    "huge": in_one_band(-3.4028235e38, nodata=-3.40282e38),
    "huge double": in_one_band(-1.7e308, np.float64, nodata=-1.7e308),
    "alpha": with_alpha,
    "mask band": with_mask_band,
    "nodata of all bands": with_nodata_of_all_bands,
    "layer properties": with_users_nodata,
}


@pytest.mark.parametrize("kind", HOLED)
def test_nodata_is_left_out_counted_and_nodata_in_the_map(study, kind):
    scene = HOLED[kind](study)
    rows, log = study.extract(INPUT=scene)
    assert len(rows) == 9 * 16 - 8
    assert len(rows[0]) == 2 + 4
    assert "Left out 8 pixels with nodata" in log
    assert "Left out 8 pixels with nodata" in study.train(INPUT=scene).log
    assert np.array_equal(read_raster(study.map), np.where(HOLE, NODATA, TRUTH))


@pytest.mark.parametrize("kind", ["nan", "huge double"])
def test_nodata_is_nodata_in_a_map_of_values(study, kind):
    study.regress(INPUT=HOLED[kind](study))
    assert np.array_equal(np.isnan(read_raster(study.map)), HOLE)


def test_a_fourth_band_that_gdal_calls_alpha_by_default_is_a_measurement(study):
    scene = study.raster((counts() // 16).astype(np.uint8))
    with gdal.Open(str(scene)) as raster:
        assert raster.GetRasterBand(4).GetColorInterpretation() == gdal.GCI_AlphaBand
    assert "band_4" in study.extract(INPUT=scene)[0][0]


def test_nodata_that_the_user_switched_off_is_data(study):
    value = int(counts()[0, 5, 5])
    layer = QgsRasterLayer(str(study.raster(counts(), nodata=value)), "scene")
    for number in range(1, 5):
        layer.dataProvider().setUseSourceNoDataValue(number, False)
    assert len(study.extract(INPUT=layer)[0]) == 9 * 16


def test_a_crs_set_in_the_layers_properties_is_the_maps(study):
    layer = QgsRasterLayer(str(study.raster(counts(), epsg=None)), "scene")
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32633"))
    study.train(INPUT=layer)
    assert QgsRasterLayer(str(study.map)).crs().authid() == "EPSG:32633"


def test_a_band_of_nodata_alone_is_named(study):
    values = counts()
    values[2] = -1
    scene = study.raster(values, names=NAMES, nodata=-1)
    study.train()
    for job in (study.extract, study.train, study.regress, study.apply):
        with refused(r"only nodata.* in B4\b"):
            job(INPUT=scene)
    with refused(r"only nodata.* in B4\b"):
        study.apply(INPUT=scene, MASK=study.features())


def test_a_constant_band_does_no_harm(study):
    values = counts()
    values[0] = 7
    study.train(INPUT=study.raster(values))
    assert np.array_equal(study.apply(), TRUTH)


def test_packed_values_give_the_map_of_the_same_scene_as_floats(study):
    floats = study.raster((counts() * 1e-4).astype(np.float32))
    packed = study.raster(counts() + np.int16(1000), scale=1e-4, offset=-0.1)
    study.train(INPUT=floats)
    assert np.array_equal(study.apply(INPUT=packed), TRUTH)
    study.regress(INPUT=packed)
    estimates = [study.apply("estimateraster", INPUT=scene) for scene in (floats, packed)]
    np.testing.assert_allclose(*estimates, atol=1e-5)


@pytest.mark.parametrize(
    ("trained", "offered"),
    [
        (NAMES, ("B08", "b04", "B03", "B02")),
        (("490 nm", "560 nm", "665 nm", "842 nm"), ("r840", "r664", "r561", "r492")),
    ],
)
def test_bands_in_another_order_are_matched(study, trained, offered):
    study.train(INPUT=study.raster(counts(), names=trained))
    assert np.array_equal(study.apply(INPUT=study.raster(counts()[::-1], names=offered)), TRUTH)


def test_unnamed_bands_go_by_position_or_by_band_order(study):
    study.train()
    assert np.array_equal(study.apply(INPUT=study.raster(counts())), TRUTH)
    assert "by position" in study.log
    backwards = study.raster(counts()[::-1])
    assert np.array_equal(study.apply(INPUT=backwards, BAND_ORDER="4,3,2,1"), TRUTH)
    with refused("order of its bands"):
        study.apply(INPUT=backwards)
    with refused("gives 3 bands, but the model has 4"):
        study.apply(BAND_ORDER="1-3")


def test_another_number_of_bands(study):
    study.train()
    more = np.vstack([counts()[:1] * 0, counts()])
    assert np.array_equal(study.apply(INPUT=study.raster(more, names=("B1", *NAMES))), TRUTH)
    with refused("needs B8, which the input lacks"):
        study.apply(INPUT=study.raster(counts()[:3], names=NAMES[:3]))
    with refused("4 bands, but the input has 5"):
        study.apply(INPUT=study.raster(more))


def test_atmospheric_bands_are_left_out_unless_asked_for(study):
    names = ("B1", "B2", "B3", "B4", "B8A", "B9")
    scene = study.raster(counts()[[0, 0, 1, 2, 3, 3]], names=names)
    assert "atmospheric bands B1, B9" in study.train(INPUT=scene).log
    assert np.array_equal(study.apply(INPUT=study.raster(counts(), names=names[1:5])), TRUTH)
    assert len(study.extract(INPUT=scene, BANDS="1-6")[0][0]) == 2 + 6


@pytest.mark.parametrize("wrong", [{"scale": 1e-4}, {"scale": 1.0, "offset": -1000.0}])
def test_a_scene_in_other_units_stops_unless_overridden(study, wrong):
    scene = study.raster(counts(), names=NAMES, **wrong)
    ranges = r"B\d runs from \S+ to \S+ \(training: \d+ to \d+\).*SKIP_RANGE_CHECK"
    for train, algorithm in ((study.regress, "estimateraster"), (study.train, "classifyraster")):
        train(OUTPUT=None)
        study.map.unlink(missing_ok=True)
        with refused(ranges):
            study.apply(algorithm, INPUT=scene)
        assert not study.map.exists()
        study.apply(algorithm, INPUT=scene, SKIP_RANGE_CHECK=True)
        assert "unlike the training data" in study.log


def test_a_scene_that_is_mostly_cloud_is_mapped_with_the_cloud_unclassified(study):
    study.train()
    values = counts()
    values[:, 5:] += 6000
    codes = study.apply(INPUT=study.raster(values))
    assert np.array_equal(codes[:5], TRUTH[:5])
    assert np.all(codes[5:] == UNCLASSIFIED)


FORMATS = {
    "striped.tif": "-co BLOCKYSIZE=1",
    "one_strip.tif": "-co BLOCKYSIZE=48 -co COMPRESS=LZW",
    "tiled.tif": "-co TILED=YES -co BLOCKXSIZE=16 -co BLOCKYSIZE=16 -co COMPRESS=DEFLATE",
    "cog.tif": "-of COG",
    "scene.vrt": "-of VRT",
    "scene.jp2": "-of JP2OpenJPEG -co REVERSIBLE=YES -co QUALITY=100",
    "envi.img": "-of ENVI -co INTERLEAVE=BIL",
    "erdas.img": "-of HFA",
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_map(study, name):
    path = study.folder / name
    gdal.Translate(str(path), str(study.scene), options=FORMATS[name]).Close()
    study.train(INPUT=path)
    assert np.array_equal(read_raster(study.map), TRUTH)
    assert np.array_equal(study.apply(), TRUTH)


def test_a_jpeg_with_a_collar_and_no_crs_is_mapped_without_a_word_from_gdal(study, capfd):
    values = (counts()[1:] // 16).astype(np.uint8).repeat(8, axis=1).repeat(8, axis=2)
    values[:, -32:] = 255
    plain = study.raster(values, epsg=None, transform=(WEST, 1.25, 0, NORTH, 0, -1.25))
    path = study.folder / "photo.jpg"
    gdal.Translate(str(path), str(plain), creationOptions=["WORLDFILE=YES"]).Close()
    study.train(INPUT=path, SAMPLES=study.features(epsg=None))
    codes = read_raster(study.map)[4::8, 4::8]
    assert np.array_equal(codes[:-4], TRUTH[:-4]) and np.all(codes[-4:] == NODATA)
    assert "ERROR" not in capfd.readouterr().err


def test_a_scene_inside_a_zip(study):
    with zipfile.ZipFile(study.folder / "scene.zip", "w") as archive:
        archive.write(study.scene, "inner/scene.tif")
    study.train(INPUT=f"/vsizip/{study.folder}/scene.zip/inner/scene.tif")
    assert np.array_equal(read_raster(study.map), TRUTH)


def test_a_layer_with_open_options(study):
    path = study.raster(counts(), transform=(0, 1, 0, 0, 0, -1))
    path.with_suffix(".tfw").write_text(f"10\n0\n0\n-10\n{WEST + 5}\n{NORTH - 5}\n")
    layer = QgsRasterLayer(f"{path}|option:GEOREF_SOURCES=WORLDFILE,INTERNAL", "scene")
    study.train(INPUT=layer)
    assert np.array_equal(read_raster(study.map), TRUTH)


def test_a_layers_credentials_stay_out_of_messages(study):
    layer = QgsRasterLayer(f"{study.scene}|credential:KEY=hidden", "scene")
    study.scene.unlink()
    with refused("Cannot open") as failure:
        study.extract(INPUT=layer)
    assert "hidden" not in str(failure.value)


def test_a_netcdf_cube_is_mapped_and_separate_variables_ask_for_stacking(study):
    cube, variables = study.folder / "cube.nc", study.folder / "variables.nc"
    gdal.Translate(str(variables), str(study.scene), format="netCDF").Close()
    with gdal.Translate("", str(study.scene), format="MEM") as scene:
        scene.SetMetadata(
            {
                "NETCDF_DIM_EXTRA": "{z}",
                "NETCDF_DIM_z_DEF": "{4,4}",
                "NETCDF_DIM_z_VALUES": "{1,2,3,4}",
            }
        )
        for number in range(1, 5):
            scene.GetRasterBand(number).SetMetadataItem("NETCDF_VARNAME", "reflectance")
        gdal.GetDriverByName("netCDF").CreateCopy(str(cube), scene).Close()
    study.train(INPUT=cube)
    assert np.array_equal(read_raster(study.map), TRUTH)
    with refused("Stack bands"):
        study.apply(INPUT=variables)


@pytest.mark.parametrize("transform", [(WEST, 8, 6, NORTH, 6, -8), (WEST, 10, 0, NORTH, 0, 10)])
def test_a_rotated_or_south_up_scene_keeps_its_grid(study, transform):
    def turned(column, row):
        ring = [(0, 0), (4, 0), (4, 4), (0, 4), (0, 0)]
        corners = (gdal.ApplyGeoTransform(transform, column + x, row + y) for x, y in ring)
        return f"POLYGON (({', '.join(f'{x} {y}' for x, y in corners)}))"

    scene = study.raster(counts(), transform=transform)
    samples = study.features([turned(c, row) for c in (4, 24, 44) for row in (4, 20, 36)])
    assert len(study.extract(INPUT=scene, SAMPLES=samples)[0]) == 9 * 16
    study.train(INPUT=scene, SAMPLES=samples)
    with gdal.Open(str(study.map)) as made:
        assert made.GetGeoTransform() == transform
        assert np.array_equal(made.ReadAsArray(), TRUTH)


def test_200_bands(study):
    noise = np.random.default_rng(1).integers(-40, 40, (200, *TRUTH.shape))
    scene = study.raster((np.repeat(counts(), 50, axis=0) + noise).astype(np.int16))
    study.train(INPUT=scene, GAMMA=0.01)
    assert np.array_equal(study.apply(INPUT=scene), TRUTH)


def test_a_web_map_says_what_to_do(study):
    tiles = f"type=xyz&url={study.folder.as_uri()}/%7Bz%7D/%7Bx%7D/%7By%7D.png"
    with refused("export the layer as a GeoTIFF"):
        study.train(INPUT=QgsRasterLayer(tiles, "Satellite", "wms"))


def test_a_swath_says_what_to_do(study):
    path = study.folder / "swath.tif"
    corners = [gdal.GCP(15 + x / 600, 36 - y / 480, 0, x, y) for x in (0, 60) for y in (0, 48)]
    gdal.Translate(str(path), str(study.scene), GCPs=corners, outputSRS="EPSG:4326").Close()
    with refused("swath without a grid"):
        study.train(INPUT=path, SAMPLES=study.features(SHAPES, LABELS))
