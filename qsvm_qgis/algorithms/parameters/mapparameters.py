"""The parameters and the results of the algorithms that write a map."""

from qgis.core import Qgis, QgsProcessingOutputVariant, QgsProcessingParameterFeatureSource

from qsvm_qgis.algorithms.framework.base import tr
from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core import defaults

PIXEL_FIGURES = {
    "MAPPED_PIXELS": "Pixels mapped",
    "NODATA_PIXELS": "Pixels without usable data",
    "MASKED_PIXELS": "Pixels masked",
    "UNFAMILIAR_PIXELS": "Mapped pixels unlike the training data",
}
CLASS_MAP_FIGURES = {**PIXEL_FIGURES, "UNCLASSIFIED_PIXELS": "Mapped pixels without a class"}
CORRECTED_FIGURES = {"CORRECTED_PIXELS": "Pixels whose class the corrections changed"}


def class_pixels() -> QgsProcessingOutputVariant:
    return QgsProcessingOutputVariant("CLASS_PIXELS", tr("Pixels of each class, by its name"))


def smoothing() -> declare.Parameter:
    return declare.choice(
        "SMOOTHING",
        "Smoothing",
        "Weighs each pixel's class against those of like pixels around it, and keeps edges and "
        "distinct lines. Strong suits large fields; off classifies each pixel alone.",
        defaults.SMOOTHINGS,
    )


def check_points() -> declare.Parameter:
    return declare.features(
        "CHECK_POINTS",
        "Check points, to measure the map",
        "Random points with their true class in the field reference: those of Check the map or of "
        "Create validation points, or any simple random sample. They are never trained on.",
        optional=True,
    )


def texture() -> declare.Parameter:
    return declare.choice(
        "TEXTURE",
        "Texture",
        "Also learns from what a pretrained network sees around each pixel, which tells a roof "
        "from a road. Auto uses it where pixels are 2 m or finer, or the image has no scale. It "
        "takes longer, and the model then maps rasters only. Check setup installs the network.",
        defaults.TEXTURES,
    )


def corrections(optional: bool = True) -> declare.Parameter:
    return declare.parameter(
        QgsProcessingParameterFeatureSource,
        "CORRECTIONS",
        "Corrections",
        "Polygons that are painted on the map, and never trained on. Their field class gives the "
        "class, and an optional field only the one class that they replace: each a name or a "
        "code. A later polygon lies over an earlier one.",
        types=[Qgis.ProcessingSourceType.VectorPolygon],
        optional=optional,
    )


def min_confidence() -> declare.Parameter:
    help = "A pixel whose confidence is lower is unclassified."
    return declare.number("MIN_CONFIDENCE", "Minimum confidence", help, 0, minValue=0, maxValue=1)


def force_class() -> declare.Parameter:
    help = "Pixels unlike the training data too. Their class means little."
    return declare.flag("FORCE_CLASS", "Give every pixel a class", help)


def confidence_output() -> declare.Parameter:
    help = "The chance that a pixel's class is right, calibrated on the held-out samples."
    return declare.raster_output("OUTPUT_CONFIDENCE", "Confidence", help, **declare.ON_REQUEST)
