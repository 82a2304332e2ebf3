"""The parameters and results that the algorithms which apply a model share."""

from qsvm_qgis.algorithms.parameters import data, declare
from qsvm_qgis.algorithms.parameters.declare import ON_REQUEST
from qsvm_qgis.core import defaults

MODEL_FILES = "QSVM models (*.qsvm)"
MODEL = declare.file("MODEL", "Model", fileFilter=MODEL_FILES).help("A trained model's .qsvm file.")
MODEL_OR_BUILT_IN = (
    MODEL.changed(optional=True),
    declare.choice(
        "BUILT_IN",
        "Or a built-in chlorophyll model",
        defaults.BUILT_IN,
        defaultValue=None,
        optional=True,
    ).help(
        "Use one if you have no stations. ocean needs bands near 443, 490 and 560 nm. lakes needs "
        "490, 560 and 665 nm, and does much better if it also has 705 nm and an infrared band."
    ),
)
SMOOTHING = declare.choice("SMOOTHING", "Smoothing", defaults.SMOOTHINGS).help(
    "Removes speckle by comparing each pixel with similar pixels around it. Edges and distinct "
    "lines are kept. Choose strong for large fields, or off to classify each pixel alone."
)
TEXTURE = declare.choice("TEXTURE", "Texture", defaults.TEXTURES).help(
    "Adds texture from a pretrained network, which helps to tell a roof from a road. auto adds it "
    "if pixels are 2 m or finer, or of unknown size. It takes longer, and the model cannot be "
    "applied to tables. Check setup installs the network."
)
CHECK_POINTS = declare.features(
    "CHECK_POINTS", "Check points, to measure the map", optional=True
).help(
    "Random points with their true class in a field named <i>reference</i>. Use those of Check the "
    "map or Create validation points, or any simple random sample. They are never trained on."
)
CORRECTIONS = declare.polygons("CORRECTIONS", "Corrections", optional=True).help(
    "Polygons to paint over the map. They are never trained on. The field <i>class</i> gives the "
    "new class, by name or code. An optional field <i>only</i> names the one class to replace. "
    "Where polygons overlap, the later one wins."
)
FORCE_CLASS = declare.flag("FORCE_CLASS", "Give every pixel a class").help(
    "Pixels unlike the training data are normally left unclassified. Tick it to classify them "
    "too, though their class is unreliable."
)
WATER_MASK = declare.choice("WATER_MASK", "Water mask", defaults.WATER_MASKS).help(
    "Finds water from the raster's bands, and leaves out land, cloud and mixed shore pixels. "
    "Blooms and muddy water are kept. auto applies it to every variable except generic."
)
FORCE_VALUE = declare.flag("FORCE_VALUE", "Keep values that are not applicable").help(
    "Pixels unlike the training data are normally nodata. Tick it to keep their values, though "
    "they are unreliable. A generic variable always keeps them."
)
SKIP_RANGE_CHECK = declare.flag(
    "SKIP_RANGE_CHECK", "Map a scene that is outside the training range"
).help(
    "A run normally stops if the scene has other units than the training data, or the model "
    "clearly does not fit it. Tick it for a batch with fully clouded scenes, or if much of the "
    "ground has really changed."
)
MAPPING = (
    declare.extent("EXTENT", "Extent").help("Only this part of the raster is mapped."),
    *data.MASKING,
    data.CLOUDS,
    *data.BAND_MATCHING,
    SKIP_RANGE_CHECK,
    declare.text("SCHEDULER", "Dask scheduler").help(
        "To map on a cluster, give an address such as tcp://host:8786. The workers need this "
        "package, GDAL, and the raster at the same path."
    ),
)

CONFIDENCE = declare.raster_output("OUTPUT_CONFIDENCE", "Confidence", **ON_REQUEST).help(
    "The probability that a pixel's class is right, calibrated on held-out samples."
)
APPLICABILITY = declare.raster_output("OUTPUT_APPLICABILITY", "Applicability", **ON_REQUEST).help(
    "1 where a pixel is like the training data, and 0 where the model should not be trusted."
)
PIXEL_COUNTS = (
    declare.figure("MAPPED_PIXELS", "Pixels mapped"),
    declare.figure("NODATA_PIXELS", "Pixels without usable data"),
    declare.figure("MASKED_PIXELS", "Pixels masked"),
    declare.figure("UNFAMILIAR_PIXELS", "Mapped pixels unlike the training data"),
)
CLASS_COUNTS = (
    *PIXEL_COUNTS,
    declare.figure("UNCLASSIFIED_PIXELS", "Mapped pixels without a class"),
    declare.mapping_result("CLASS_PIXELS", "Pixels of each class, by its name"),
)
CORRECTED_PIXELS = declare.figure("CORRECTED_PIXELS", "Pixels that the corrections changed")
