"""The parameters that several algorithms have for their data and their outputs."""

from qgis.core import (
    Qgis,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
)

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core import defaults

_MODEL_FILES = "QSVM models (*.qsvm)"
ERROR_FIGURES = {
    "MAE": "Mean absolute error",
    "BIAS": "Bias",
    "RMSE": "Root mean square error",
    "MAE_FACTOR": "Typical error, as a factor",
    "BIAS_FACTOR": "Bias, as a factor",
}
WORK_FIGURES = {"SUPPORT_VECTORS": "Support vectors", "QUBOS": "QUBOs solved for the model"}


def training_data(
    what: str, field_label: str, field_help: str, usual: str = "class", maps: bool = True
) -> list[declare.Parameter]:
    return [
        declare.raster(
            "INPUT",
            "Raster to train on" + (" and map" if maps else ""),
            "The scene from which spectra are read under the samples. A table that has its own "
            "spectra needs none" + (", except to be mapped." if maps else "."),
            optional=True,
        ),
        declare.features(
            "SAMPLES",
            "Training samples",
            f"{what}, or a table of spectra.",
            tables_too=True,
            optional=True,
        ),
        declare.field("FIELD", field_label, field_help, usual=usual, optional=True),
    ]


def labels() -> declare.Parameter:
    return declare.raster(
        "LABELS",
        "Raster of labels",
        "In place of the samples and their field, on any grid. Nodata is unlabelled, and so is the "
        "class 0 unless the legend names it. Each connected region counts as a polygon.",
        optional=True,
    )


def band_columns(layer: str = "SAMPLES") -> declare.Parameter:
    return declare.field(
        "FEATURES",
        "Columns that hold the spectra",
        "For a table. Empty means the columns that are plainly bands: those that Extract spectra "
        "writes, or those named for a wavelength or a band, such as Rrs443 or B4.",
        layer,
        allowMultiple=True,
        optional=True,
    )


def mask() -> list[declare.Parameter]:
    kinds = Qgis.ProcessingSourceType
    return [
        declare.parameter(
            QgsProcessingParameterMapLayer,
            "MASK",
            "Mask",
            "Polygons: only pixels inside them are used. A raster, on any grid: its zeros and "
            "nodata are left out, or else the mask values. A quality layer such as SCL or QA_PIXEL "
            "leaves out its cloud and shadow.",
            optional=True,
            types=[kinds.Raster, kinds.VectorPolygon],
        ),
        declare.text(
            "MASK_VALUES",
            "Mask values to leave out",
            "With commas between them. For cloud and shadow in a Sentinel-2 SCL layer: 3,8,9,10.",
        ),
        declare.flag("MASK_INVERT", "Invert the mask", "For polygons drawn around clouds, say."),
    ]


def bands() -> declare.Parameter:
    return declare.text(
        "BANDS",
        "Bands to use",
        "Numbers, names, dates or ranges, such as 2-7, B11, 450nm-1300nm. Empty means all but "
        "quality layers, bad bands and Landsat's temperature; a classifier also leaves out "
        "Sentinel-2's atmospheric bands B1, B9 and B10.",
    )


def extraction() -> list[declare.Parameter]:
    return [
        labels(),
        declare.parameter(
            QgsProcessingParameterMultipleLayers,
            "MORE_INPUTS",
            "Further rasters",
            "Other dates or places, with the same bands and units. Each sample is read in every "
            "raster that covers it; a station, in those of its own date.",
            layerType=Qgis.ProcessingSourceType.Raster,
            optional=True,
        ),
        bands(),
        declare.text(
            "IGNORE_VALUES",
            "Labels that mean unlabelled",
            "With commas between them, such as: 0, unknown. Empty cells and −999 always do.",
        ),
        *mask(),
        own_clouds(),
    ]


def sampling() -> list[declare.Parameter]:
    return [
        *extraction(),
        declare.field(
            "GROUP",
            "Validation group",
            "Samples with equal values stay in one validation fold. Empty means those of one "
            "polygon or sample_id, those at one place, and near neighbours.",
            optional=True,
        ),
        declare.integer(
            "MAX_SAMPLES",
            "Maximum number of samples",
            f"For a classifier, of each class, spread over its polygons: "
            f"{defaults.SAMPLES_PER_CLASS} if empty. For a regressor, in all: "
            f"{defaults.REGRESSION_SAMPLES} if empty.",
            minValue=1,
        ),
        _tolerance(),
    ]


def match_ups() -> list[declare.Parameter]:
    return [
        declare.integer(
            "WINDOW",
            "Match-up window (pixels)",
            "A station's spectrum is the median of this odd-sized square; ocean-colour match-ups "
            "commonly use 3 or 5. A polygon's is the median of its pixels.",
            1,
            minValue=1,
            maxValue=51,
        ),
        declare.number(
            "MIN_VALID",
            "Minimum valid share of a match-up",
            "A station or polygon with a smaller share of usable pixels is skipped.",
            0.5,
            minValue=0,
            maxValue=1,
        ),
        *dates(),
    ]


def dates() -> list[declare.Parameter]:
    return [
        declare.field(
            "DATE_FIELD",
            "Date of sampling",
            "Only stations sampled near the scene's time are used. Empty means a field such as "
            "date or date_time, if the scene has a date too. Dates are ISO 8601 and UTC; one "
            "without a time stands for its whole day.",
            optional=True,
        ),
        declare.text(
            "SCENE_DATE",
            "Date of the scene",
            "Such as 2024-07-03T14:30. Empty means the one in the raster's metadata.",
        ),
        declare.number(
            "DATE_TOLERANCE",
            "Maximum time difference (hours)",
            "Between a station and the scene. Empty means 3 if you chose the date's field. If it "
            "was only found: 72 for chlorophyll, and 720 for any other variable.",
            minValue=0,
        ),
        declare.flag(
            "IGNORE_DATES",
            "Use stations of any date",
            "For a variable that does not change between the sampling and the scene.",
        ),
    ]


def training_outputs(map_label: str) -> list[declare.Parameter]:
    return [
        declare.raster_output(
            "OUTPUT", map_label, "The raster, mapped by the new model.", optional=True
        ),
        model_output(
            "Save it to map other scenes later: this one file holds all that is needed.",
            optional=True,
        ),
        declare.report_output("How well the model does, and how it was made."),
        declare.parameter(
            QgsProcessingParameterFileDestination,
            "OUTPUT_QUBOS",
            "QUBOs",
            "For research: each of the model's QUBOs as a file that dimod loads, with its answer, "
            "its energy and the meaning of its variables. It needs D-Wave's Ocean.",
            fileFilter=tr("Zip files (*.zip)"),
            **declare.ON_REQUEST,
        ),
    ]


def model(trainer: str) -> declare.Parameter:
    help = f"A .qsvm file from {trainer}."
    return declare.parameter(
        QgsProcessingParameterFile, "MODEL", "Model", help, fileFilter=tr(_MODEL_FILES)
    )


def mapping() -> list[declare.Parameter]:
    return [
        declare.parameter(
            QgsProcessingParameterExtent, "EXTENT", "Extent", "Map only this part.", optional=True
        ),
        *mask(),
        own_clouds(),
        *band_matching(),
        range_override(),
        declare.text(
            "SCHEDULER",
            "Dask scheduler",
            "An address such as tcp://host:8786, to map on a cluster. Its workers need this "
            "package, GDAL and the raster at the same path.",
        ),
    ]


def band_matching() -> list[declare.Parameter]:
    return [
        declare.text(
            "BAND_ORDER",
            "Band order",
            "The input's band for each of the model's, such as 3,2,1. Empty means matched by "
            "wavelength or name, or else by position; the log shows the match.",
        ),
        _tolerance(),
    ]


def range_override() -> declare.Parameter:
    return declare.flag(
        "SKIP_RANGE_CHECK",
        "Map a scene that is outside the training range",
        "Normally the run stops on a scene in other units than the training data, or one that the "
        "model plainly does not fit. Tick it for a batch with scenes that are all cloud, or where "
        "much of the ground has really changed.",
    )


def applicability_output() -> declare.Parameter:
    help = "1 where a pixel is like the training data, and 0 where the model should not be trusted."
    return declare.raster_output(
        "OUTPUT_APPLICABILITY", "Applicability", help, **declare.ON_REQUEST
    )


def model_output(help: str, **options: bool) -> declare.Parameter:
    kind, files = QgsProcessingParameterFileDestination, tr(_MODEL_FILES)
    return declare.parameter(kind, "OUTPUT_MODEL", "Model", help, fileFilter=files, **options)


def own_clouds() -> declare.Parameter:
    help = "Where the raster has a quality band, such as SCL, its cloud and shadow are left out."
    return declare.choice("CLOUDS", "Clouds that the raster marks", help, ("mask", "keep"))


def _tolerance() -> declare.Parameter:
    return declare.number(
        "WAVELENGTH_TOLERANCE",
        "Wavelength tolerance (nm)",
        "Bands this near each other count as the same.",
        defaults.WAVELENGTH_TOLERANCE_NM,
        minValue=0,
    )
