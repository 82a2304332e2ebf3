"""Short ways to declare a parameter. Each takes a name, a label and help, in that order."""

from collections.abc import Sequence
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from qsvm_qgis.algorithms.common.base import tr

Parameter = QgsProcessingParameterDefinition


def declare(kind: Any, name: str, label: str, help: str, **options: Any) -> Parameter:
    """Any kind of parameter; `options` go to its constructor."""
    parameter = kind(name, tr(label), **options)
    parameter.setHelp(tr(help))
    return parameter


def advanced(*parameters: Parameter) -> list[Parameter]:
    for parameter in parameters:
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return list(parameters)


def raster(name: str, label: str, help: str, optional: bool = False) -> Parameter:
    return declare(QgsProcessingParameterRasterLayer, name, label, help, optional=optional)


def features(name: str, label: str, help: str, tables_too: bool = False) -> Parameter:
    kinds = Qgis.ProcessingSourceType
    types = [kinds.Vector if tables_too else kinds.VectorAnyGeometry]
    return declare(QgsProcessingParameterFeatureSource, name, label, help, types=types)


def field(
    name: str, label: str, help: str, layer: str = "SAMPLES", usual: str = "", **options: Any
) -> Parameter:
    """A dialog picks the field named `usual`, or none, in place of the first: often an id."""
    kind = QgsProcessingParameterField
    parameter = declare(kind, name, label, help, parentLayerParameterName=layer, **options)
    if usual:
        parameter.setGuiDefaultValueOverride(usual)
    return parameter


def choice(name: str, label: str, help: str, options: Sequence[str], **more: Any) -> Parameter:
    """Static strings, so that METHOD=ensemble works. The first is the default."""
    more = {"defaultValue": options[0], "usesStaticStrings": True, **more}
    return declare(QgsProcessingParameterEnum, name, label, help, options=list(options), **more)


def number(
    name: str, label: str, help: str, default: float | None = None, **options: Any
) -> Parameter:
    """Optional where it has no default."""
    options = {"type": Qgis.ProcessingNumberParameterType.Double, **options}
    options.update(defaultValue=default, optional=default is None)
    parameter = declare(QgsProcessingParameterNumber, name, label, help, **options)
    if default is not None:
        parameter.setMetadata({"widget_wrapper": {"decimals": 2}})  # QGIS shows six
    return parameter


def integer(
    name: str, label: str, help: str, default: int | None = None, **options: Any
) -> Parameter:
    whole = Qgis.ProcessingNumberParameterType.Integer
    return number(name, label, help, default, type=whole, **options)


def flag(name: str, label: str, help: str, default: bool = False) -> Parameter:
    return declare(QgsProcessingParameterBoolean, name, label, help, defaultValue=default)


def text(name: str, label: str, help: str, **options: Any) -> Parameter:
    return declare(QgsProcessingParameterString, name, label, help, **{"optional": True, **options})


def raster_output(name: str, label: str, help: str, **options: Any) -> Parameter:
    return declare(QgsProcessingParameterRasterDestination, name, label, help, **options)


def features_output(name: str, label: str, help: str, **options: Any) -> Parameter:
    return declare(QgsProcessingParameterFeatureSink, name, label, help, **options)


def report_output(help: str, optional: bool = True) -> Parameter:
    options = {"fileFilter": tr("HTML files (*.html)"), "optional": optional}
    return declare(
        QgsProcessingParameterFileDestination, "OUTPUT_REPORT", "Report", help, **options
    )


# For outputs that are made only when asked for: `raster_output(..., **ON_REQUEST)`.
ON_REQUEST = {"optional": True, "createByDefault": False}
