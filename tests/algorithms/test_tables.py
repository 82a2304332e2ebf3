"""Training on tables, and predicting their rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal
from qgis.core import QgsVectorLayer

from qsvm_qgis.core import limits
from qsvm_qgis.core.modelfile import load_model
from qsvm_qgis.geo.raster.reader import gdal_errors
from tests.helpers.covers import COVERS, NAMES, SPECTRA, TRUTH, counts
from tests.helpers.files import read_raster
from tests.helpers.refusals import refused
from tests.helpers.tables import QUICK, RRS, Tables, as_text, plots, stations

pytestmark = pytest.mark.usefixtures("classical")

STATIONS, PLOTS = stations(), plots()
LABELS = [row[-1] for row in PLOTS[1:]]
SAVED_AS = {
    "decimal commas": lambda rows: as_text(rows, ";").replace(".", ","),
    "byte-order mark": lambda rows: "\ufeff" + as_text(rows).replace("\n", "\r\n"),
    "empty rows": lambda rows: as_text([*rows[:3], [], [""] * len(rows[0]), *rows[3:], []]),
    "quoted": lambda rows: as_text([[f'"{cell}"' for cell in row] for row in rows]),
    "spaces": lambda rows: as_text(rows, ", "),
    "rows reversed": lambda rows: as_text([rows[0], *rows[:0:-1]]),
}


@pytest.fixture
def tables(run, tmp_path):
    return Tables(run, tmp_path)


def changed(rows, row, column, value):
    rows = [list(cells) for cells in rows]
    rows[row][column] = value
    return rows


def classes_of(tables):
    return [(entry.code, entry.name) for entry in load_model(tables.model).link.classes]


def converted(tables, source, ending):
    target = tables.path(ending)
    with gdal_errors():
        typed = gdal.OpenEx(str(source), gdal.OF_VECTOR, open_options=["AUTODETECT_TYPE=YES"])
        gdal.VectorTranslate(str(target), typed)
    return target


def delimited(tables, rows):
    return QgsVectorLayer(f"{tables.saved(rows).as_uri()}?geomType=none", "table", "delimitedtext")


@pytest.mark.parametrize(("train", "rows"), [(Tables.regress, STATIONS), (Tables.classify, PLOTS)])
def test_a_table_as_people_save_it_gives_the_clean_model_and_predictions(tables, train, rows):
    train(tables, rows)
    clean, expected = load_model(tables.model), tables.predict(rows)
    for form, save in SAVED_AS.items():
        train(tables, save(rows))
        weights = load_model(tables.model).expansion.weights
        assert_array_equal(weights, clean.expansion.weights, err_msg=form)
        predicted = [value for value in tables.predict(save(rows)) if value is not None]
        assert sorted(predicted) == sorted(expected), form


@pytest.mark.parametrize("kind", ["xlsx", "ods", "gpkg", "delimited text"])
def test_spreadsheets_and_delimited_text_layers_give_the_same_model(tables, kind):
    rows = changed(STATIONS, 2, 1, "")
    clean, expected = tables.regress(rows), tables.predict(rows)
    layer = delimited(tables, rows) if " " in kind else converted(tables, tables.saved(rows), kind)
    assert tables.regress(layer) == clean
    assert tables.predict(layer) == expected


@pytest.mark.parametrize(
    "names", [RRS, ["B2", "B8", "B8A", "B9", "B11"], ["x.8", "x.9", "x.10", "x.11", "x.12"]]
)
def test_the_order_of_columns_does_not_change_the_model(tables, names):
    rows = plots(names=names)
    tables.classify(rows)
    clean = load_model(tables.model)
    tables.classify([row[::-1] for row in rows])
    assert_array_equal(load_model(tables.model).expansion.weights, clean.expansion.weights)
    assert tables.predict(rows) == LABELS


def test_features_in_another_order_give_the_same_model_and_predictions(tables):
    rows = plots(names=["green", "red", "nir"])
    tables.classify(rows, FEATURES=["green", "red", "nir"])
    clean = load_model(tables.model)
    tables.classify(rows, FEATURES="nir,green,red")
    assert_array_equal(load_model(tables.model).expansion.weights, clean.expansion.weights)
    assert tables.predict(rows) == tables.predict(rows, FEATURES=["red", "nir", "green"]) == LABELS


@pytest.mark.parametrize("column", [1, 5])
def test_an_empty_cell_or_a_fill_value_drops_its_row(tables, column):
    cells, rows = ["", "NA", -999, "-9999.0", "NaN"], STATIONS
    for row, cell in enumerate(cells, 1):
        rows = changed(rows, row, column, cell)
    without = tables.regress([STATIONS[0], *STATIONS[1 + len(cells) :]])
    assert tables.regress(rows) == without
    assert "Skipped 5 features" in tables.log


@pytest.mark.parametrize("value", [0, -0.2])
def test_chlorophyll_of_zero_or_less_is_dropped_and_counted(tables, value):
    without = tables.regress([STATIONS[0], *STATIONS[2:]])
    assert tables.regress(changed(STATIONS, 1, 5, value)) == without
    assert "Dropped 1 samples with chlorophyll of zero or less" in tables.log


def test_a_row_with_an_empty_band_keeps_its_place_without_a_prediction(tables):
    tables.classify(PLOTS)
    rows = changed([*PLOTS, *PLOTS[1:] * 700], 7, 0, -999)  # more than are read at once
    assert tables.predict(rows) == [*LABELS[:6], None, *LABELS[7:], *LABELS * 700]
    assert "id 7" in tables.log


def test_a_cell_that_is_no_number_is_named_with_its_column(tables):
    tables.regress(STATIONS)
    for algorithm in (tables.regress, tables.predict):
        with refused("'Rrs443' holds '<0.001'"):
            algorithm(changed(STATIONS, 3, 1, "<0.001"))
    assert not tables.output.exists()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["Cruise 7", *[""] * 5], *STATIONS], "The first line must name the columns"),
        ([[412, 443, 490, 510, 555, "chl"], *STATIONS[1:]], "Rrs443, not 443"),
        ([STATIONS[0], *([*row[:4], "", row[5]] for row in STATIONS[1:])], "no values in Rrs555"),
        (STATIONS[:3], "Only 2 samples"),
        (STATIONS[:1], "No feature"),
        ([[*"abcde", "chl"], *STATIONS[1:]], "No column is plainly a band"),
    ],
)
def test_a_table_that_cannot_be_trained_on_says_why(tables, rows, message):
    with refused(message):
        tables.regress(rows)


def test_the_measured_field_is_refused_as_a_feature(tables):
    with refused("the field to be learnt"):
        tables.regress(STATIONS, FEATURES=[*RRS, "chl"])


def test_a_position_with_a_degree_sign_is_refused_unless_groups_are_given(tables):
    rows = [[*STATIONS[0], "lat", "lon"], *([*r, n, f"{n}°W"] for n, r in enumerate(STATIONS[1:]))]
    with refused("holds '0°W'.*decimal degrees, or set GROUP"):
        tables.regress(rows)
    tables.regress(rows, GROUP="lon")
    assert load_model(tables.model).about["samples"] == len(rows) - 1


def test_wavelengths_are_read_from_every_spelling_and_ids_are_left_alone(tables):
    names = ["rrs_412", "Rrs443", "X490nm", "Rrs(510)", "RRS 555", "chl", "id", "lat", "lon"]
    rows = [names, *([*row, n, n, -n] for n, row in enumerate(STATIONS[1:]))]
    tables.regress(rows)
    assert [band.wavelength for band in load_model(tables.model).bands] == [412, 443, 490, 510, 555]
    assert tables.predict(STATIONS) == tables.predict(rows)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ((0, 311, 584), [(0, "0"), (311, "311"), (584, "584")]),
        ((1.0, 2.0, "NA"), [(1, "1"), (2, "2")]),
        (('"1,0"', '"2,0"', -999), [(1, "1"), (2, "2")]),
        (("森林", "prés", ""), [(1, "prés"), (2, "森林")]),
    ],
)
def test_codes_and_names_are_kept_and_empty_labels_skipped(tables, labels, expected):
    tables.classify(plots(labels))
    assert classes_of(tables) == expected
    predicted = tables.predict(plots(labels))[: len(expected)]
    assert set(map(str, predicted)) == {name for _, name in expected}


def test_classes_0_and_1_stay_numbers_in_a_delimited_text_layer(tables):
    tables.classify(delimited(tables, plots((0, 1))))
    assert classes_of(tables) == [(0, "0"), (1, "1")]


def test_spellings_of_a_class_are_one_class(tables):
    tables.classify(changed(changed(PLOTS, 2, 3, "FOREST"), 5, 3, "Forest "))
    assert [name for _, name in classes_of(tables)] == list(COVERS)
    assert "are one class" in tables.log


def test_a_class_whose_rows_all_lack_a_band_is_named(tables):
    tables.classify([["", *row[1:]] if row[-1] == "water" else row for row in PLOTS])
    assert len(classes_of(tables)) == 2 and "'water'" in tables.log


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (plots(["crop"]), "only one class"),
        (plots([0.5, 1.7]), "continuous"),
        (SAVED_AS["decimal commas"](plots([0.5, 1.7])), "continuous"),
        (plots(range(501), 1), "the limit is 500"),
    ],
    ids=["one", "continuous", "decimal commas", "ids"],
)
def test_a_field_that_holds_no_classes_is_refused(tables, table, message):
    with refused(message):
        tables.classify(table)


def test_a_class_that_looks_like_a_formula_stays_text_through_a_csv_file(tables):
    tables.classify(plots(["=1+1", "<b>x</b>"]))
    assert tables.predict(plots(["=1+1", "<b>x</b>"]), "csv")[:2] == ["'=1+1", "<b>x</b>"]
    tables.classify(tables.output, "predicted")
    assert [name for _, name in classes_of(tables)] == ["<b>x</b>", "=1+1"]


@pytest.mark.parametrize("ending", ["gpkg", "csv"])
def test_predicting_an_earlier_output_keeps_the_earlier_fields(tables, ending):
    tables.classify(PLOTS)
    tables.predict(PLOTS, ending)
    tables.classify(plots(["a", "b", "c"]))
    tables.predict(tables.output, ending)
    assert tables.predict(tables.output, ending)[0] == "a"
    assert (tables.features[0]["old_predicted"], tables.features[0]["old2_predicted"]) == (
        "crop",
        "a",
    )


@pytest.mark.parametrize(
    ("ending", "names"),
    [("gpkg", NAMES), ("csv", ()), ("shp", ("Rrs_443", "Rrs_490", "B11", "B12"))],
)
def test_extracted_spectra_give_the_rasters_model_and_map(study, tables, ending, names):
    """Where the samples do not grow: here a limit of just their number leaves no room."""
    scene = study.raster(counts(), names=names)
    accuracy = study.train(INPUT=scene, MAX_SAMPLES=3 * 16, **QUICK)["OVERALL_ACCURACY"]
    clean, spectra = load_model(study.model), tables.path(ending)
    rows, _ = study.extract(INPUT=scene, OUTPUT=spectra)
    assert tables.predict(spectra) == [row["cover"] for row in rows]
    tables.classify(spectra)
    assert_array_equal(load_model(tables.model).expansion.weights, clean.expansion.weights)
    assert tables.outcome["OVERALL_ACCURACY"] == accuracy
    assert_array_equal(study.apply(INPUT=scene), TRUTH)


def test_a_csv_file_of_points_gets_its_geometry_column_once(study, tables):
    study.train()
    rows, _ = study.extract(OUTPUT=(spectra := tables.path("csv")))
    tables.predict(spectra, "csv")
    assert tables.output.read_text().splitlines()[0].count("WKT") == 1
    assert [feature["WKT"] for feature in tables.features] == [row["WKT"] for row in rows]
    assert tables.features[0]["cover"] == tables.features[0]["predicted"]


def test_a_model_of_some_unnamed_bands_finds_them_among_extracted_columns(study, tables):
    scene = study.raster(counts())
    study.train(INPUT=scene, BANDS="2,4")
    rows, _ = study.extract(INPUT=scene, BANDS="2-4", OUTPUT=(spectra := tables.path("gpkg")))
    assert tables.predict(spectra) == [row["cover"] for row in rows]


def cover_table(names, order=slice(None)):
    noise = np.random.default_rng(0).integers(-60, 60, (20, 3, 4))
    return [[*names[order], "cover"]] + [
        [*spectrum[order].tolist(), cover]
        for trio in SPECTRA + noise
        for spectrum, cover in zip(trio, COVERS, strict=True)
    ]


def test_a_table_with_a_raster_trains_on_the_shared_bands_and_maps(study, tables):
    scene = study.raster(counts()[[3, 1, 2]], names=("B08", "B03", "B04"))
    tables.classify(cover_table(NAMES), INPUT=scene, OUTPUT=study.map)
    assert "Leaving out B2, which the raster lacks" in tables.log
    assert_array_equal(read_raster(study.map), TRUTH)


def test_columns_meet_unnamed_bands_by_position_only_if_their_order_is_plain(study, tables):
    mapping = {"INPUT": study.raster(counts()), "OUTPUT": study.map}
    tables.classify(cover_table(NAMES), **mapping)
    assert_array_equal(read_raster(study.map), TRUTH)
    with refused("in the order B8, B4, B3, B2, or in the order B2, B3, B4, B8"):
        tables.classify(cover_table(NAMES, slice(None, None, -1)), **mapping)
    colours = ("blue", "green", "red", "nir")
    with refused("could stand for bands in the order"):
        tables.classify(cover_table(colours), FEATURES=list(colours[::-1]), **mapping)


@pytest.mark.parametrize("names", [NAMES, ()])
def test_features_and_band_order_pair_columns_by_hand(study, tables, names):
    study.train(INPUT=study.raster(counts(), names=names))
    table, expected = cover_table(tuple("wxyz"), slice(None, None, -1)), list(COVERS) * 20
    assert tables.predict(table, FEATURES=list("wxyz")) == expected
    assert tables.predict(table, FEATURES=list("zyxw"), BAND_ORDER="w,x,y,z") == expected


def test_landsat_8_columns_are_refused_by_a_landsat_7_model(tables):
    tables.classify(plots(names=[f"SR_B{n}" for n in (1, 2, 3, 4, 5, 7)]))
    with refused("Landsat 4 to 7.*Landsat 8 or 9"):
        tables.predict(plots(names=[f"SR_B{n}" for n in range(1, 8)]))


def test_a_regressor_adds_bounds_and_marks_unfamiliar_rows(tables):
    tables.regress(STATIONS)
    predicted = tables.predict([*STATIONS, [0.05, 0.0001, 0.04, 0.0001, 0.001, ""]])
    assert_allclose(predicted[:-1], [row[-1] for row in STATIONS[1:]], rtol=0.3)
    assert all(row["lower"] < row["predicted"] < row["upper"] for row in tables.features)
    assert [row["applicable"] for row in tables.features] == [1] * 30 + [0]


def test_a_table_without_rows_gives_one_without_rows(tables):
    tables.regress(STATIONS)
    assert tables.predict(STATIONS[:1]) == []


def test_a_field_spectrometers_table_is_read_whole_or_refused(tables):
    rows = plots(each=2, names=[f"X{nm}nm" for nm in range(350, 2501)])
    tables.classify(delimited(tables, rows))
    assert len(load_model(tables.model).bands) == 2151
    for algorithm in (tables.classify, tables.predict):
        with refused("where GDAL stops reading"):
            algorithm(rows)


@pytest.mark.parametrize("limit", ["ROWS", "TABLE_VALUES", "SAMPLES", "MODEL_VALUES"])
def test_a_table_past_a_limit_is_refused(tables, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 20)
    with refused("the limit is 20"):
        tables.regress(STATIONS)


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16"])
def test_text_that_does_not_decode_is_refused_and_not_merged(tables, encoding):
    (path := tables.path("csv")).write_text(as_text(plots(("Поле", "Вода"))), encoding=encoding)
    with refused("not text in the encoding UTF-8"):
        tables.classify(path)


@pytest.mark.parametrize("ending", ["csv", "shp"])
def test_a_layers_own_encoding_is_used(tables, ending):
    (path := tables.path("csv")).write_text(as_text(plots(("Поле", "Вода"))), encoding="cp1251")
    if ending == "shp":
        with gdal.ExceptionMgr(), gdal.quiet_errors():
            shapes = path.with_suffix(".shp")
            options = {"geometryType": "POINT", "layerCreationOptions": ["ENCODING="]}
            gdal.VectorTranslate(str(shapes), str(path), **options).Close()
    layer = QgsVectorLayer(str(path.with_suffix(f".{ending}")))
    layer.setProviderEncoding("windows-1251")
    tables.classify(layer)
    assert [entry.name for entry in load_model(tables.model).link.classes] == ["Вода", "Поле"]


def test_predictions_are_not_written_beside_text_that_would_be_lost(tables):
    tables.classify(plots())
    (path := tables.path("csv")).write_text(as_text(plots(("Forêt",))), encoding="cp1252")
    with refused("For.t.*encoding"):
        tables.predict(path)


@pytest.mark.parametrize("ending", ["xlsx", "ods"])
def test_a_workbook_whose_numbers_are_text_is_read(tables, ending):
    expected, path = tables.regress(STATIONS), tables.path(ending)
    with gdal.ExceptionMgr():
        gdal.VectorTranslate(str(path), str(tables.saved(STATIONS))).Close()
    assert tables.regress(path) == expected
    assert tables.predict(path) == tables.predict(STATIONS)


def test_a_row_of_totals_is_refused_in_training_and_prediction(tables):
    rows = [*STATIONS, np.sum(STATIONS[1:], axis=0).round(5).tolist()]
    tables.regress(STATIONS)
    for use in (tables.predict, tables.regress):
        with refused("holds the columns' totals"):
            use(rows)


def test_a_full_stop_or_full_width_letters_make_no_new_class(tables):
    rows = plots()
    rows[1][-1], rows[4][-1] = "crop.", "ｃｒｏｐ"
    assert tables.classify(rows) == tables.classify(plots())
