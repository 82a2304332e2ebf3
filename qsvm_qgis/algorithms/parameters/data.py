"""The parameters for rasters and samples that several algorithms share."""

from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.algorithms.parameters.declare import LayerType
from qsvm_qgis.core import defaults

CLASS_MAP = declare.raster("INPUT", "Map").help("A map of classes, from any program.")
TRAINING_RASTER = declare.raster("INPUT", "Raster to train on and map", optional=True).help(
    "The scene under the samples. With a table of spectra, it is needed only to make a map."
)
SAMPLES = declare.table("SAMPLES", "Training samples", optional=True).help(
    "Polygons, points or lines, or a table of spectra."
)
LABELS = declare.raster("LABELS", "Raster of labels", optional=True).help(
    "Use it in place of the samples and their field. It may be on any grid. Nodata is unlabelled, "
    "and so is 0 unless the legend names it. Each connected region counts as one polygon."
)
FEATURES = declare.field(
    "FEATURES", "Columns that hold the spectra", allowMultiple=True, optional=True
).help(
    "For a table. If empty, the columns that Extract spectra writes are used, or those named for "
    "a wavelength or a band, such as Rrs443 or B4."
)
BANDS = declare.text("BANDS", "Bands to use").help(
    "Numbers, names, dates or ranges, such as 2-7, B11, 450nm-1300nm. If empty, all are used "
    "except quality layers, bad bands and Landsat's temperature. A classifier also skips "
    "Sentinel-2's atmospheric bands B1, B9 and B10."
)
IGNORE_VALUES = declare.text("IGNORE_VALUES", "Labels that mean unlabelled").help(
    "Samples with these labels are skipped, for example: 0, unknown. Empty cells and −999 are "
    "always skipped."
)
CLOUDS = declare.choice("CLOUDS", "Clouds that the raster marks", ("mask", "keep")).help(
    "If the raster has a quality band, such as SCL, the cloud and shadow that it marks are left "
    "out. Choose keep if it marks clear ground as cloud."
)
MASK = declare.any_layer(
    "MASK", "Mask", optional=True, types=[LayerType.Raster, LayerType.VectorPolygon]
).help(
    "With polygons, only the pixels inside them are used. With a raster, on any grid, its zeros "
    "and nodata are left out. With a quality layer such as SCL or QA_PIXEL, cloud and shadow are "
    "left out."
)
MASK_OPTIONS = (
    declare.text("MASK_VALUES", "Mask values to leave out").help(
        "The values of a raster mask to leave out, in place of its zeros. For cloud and shadow in "
        "Sentinel-2's SCL: 3,8,9,10."
    ),
    declare.flag("MASK_INVERT", "Invert the mask").help(
        "Tick it if the mask shows what to leave out, such as polygons drawn around clouds."
    ),
)
MASKING = (MASK, *MASK_OPTIONS)
WAVELENGTH_TOLERANCE = declare.number(
    "WAVELENGTH_TOLERANCE",
    "Wavelength tolerance (nm)",
    defaults.WAVELENGTH_TOLERANCE_NM,
    minValue=0,
).help("Two bands match if their wavelengths are this close. Raise it to mix sensors.")
BAND_MATCHING = (
    declare.text("BAND_ORDER", "Band order").help(
        "The input band to use for each band of the model or reference, such as 3,2,1. If empty, "
        "bands are matched by wavelength or name, or else by position. The log shows the match."
    ),
    WAVELENGTH_TOLERANCE,
)
EXTRACTION = (
    LABELS,
    declare.rasters("MORE_INPUTS", "Further rasters", optional=True).help(
        "Scenes of other dates or places, with the same bands and units. A sample is read from "
        "every raster that covers it, and a dated station only from those of its date."
    ),
    BANDS,
    IGNORE_VALUES,
    *MASKING,
    CLOUDS,
)
SAMPLING = (
    *EXTRACTION,
    declare.field("GROUP", "Validation group", optional=True).help(
        "Samples with the same value in this field are held out together. If empty, samples are "
        "grouped by polygon or sample_id, and with their near neighbours."
    ),
    declare.integer("MAX_SAMPLES", "Maximum number of samples", minValue=1).help(
        f"Lower it to train faster. If empty, a classifier takes {defaults.SAMPLES_PER_CLASS} for "
        f"each class, spread over its polygons, and a regressor {defaults.REGRESSION_SAMPLES} "
        "in all."
    ),
    WAVELENGTH_TOLERANCE,
)
DATES = (
    declare.field("DATE_FIELD", "Date of sampling", optional=True).help(
        "Only stations sampled near the time of the scene are used. If empty, a field such as date "
        "or date_time is used, provided that the scene has a date. Dates are ISO 8601, in UTC. "
        "One without a time covers its whole day."
    ),
    declare.text("SCENE_DATE", "Date of the scene").help(
        "For example 2024-07-03T14:30. If empty, it is read from the raster's metadata."
    ),
    declare.number("DATE_TOLERANCE", "Maximum time difference (hours)", minValue=0).help(
        "Stations sampled further from the scene's time are skipped. If empty, it is 3 when you "
        "choose the date field. Otherwise it is 72 for chlorophyll, and 720 for other variables."
    ),
    declare.flag("IGNORE_DATES", "Use stations of any date").help(
        "Tick it if the variable does not change over time."
    ),
)
MATCH_UPS = (
    declare.integer("WINDOW", "Match-up window (pixels)", 1, minValue=1, maxValue=51).help(
        "A station's spectrum is the median of a square this wide. It must be odd, and 3 or 5 is "
        "usual for ocean colour. A polygon takes the median of its pixels."
    ),
    declare.number(
        "MIN_VALID", "Minimum valid share of a match-up", 0.5, minValue=0, maxValue=1
    ).help("A station or polygon with a smaller share of usable pixels is skipped."),
    *DATES,
)
SEED = declare.integer("SEED", "Random seed", 0, minValue=0).help(
    "The same seed gives the same result."
)
REPORT = declare.file_output(
    "OUTPUT_REPORT", "Report", fileFilter="HTML files (*.html)", optional=True
)
ERRORS = (
    declare.figure("MAE", "Mean absolute error"),
    declare.figure("BIAS", "Bias"),
    declare.figure("RMSE", "Root mean square error"),
    declare.figure("MAE_FACTOR", "Typical error, as a factor"),
    declare.figure("BIAS_FACTOR", "Bias, as a factor"),
)
