"""A short way to declare each kind of parameter: `declare.raster(name, label).help(text)`.

Keywords go to the constructor of QGIS's parameter.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from qgis import core

from qsvm_qgis.algorithms.framework.base import Parameter

LayerType = core.Qgis.ProcessingSourceType
# Keywords for an output that is written only if the user asks for it.
ON_REQUEST: dict[str, Any] = {"optional": True, "createByDefault": False}

raster = partial(Parameter, core.QgsProcessingParameterRasterLayer)
rasters = partial(Parameter, core.QgsProcessingParameterMultipleLayers, layerType=LayerType.Raster)
_source = partial(Parameter, core.QgsProcessingParameterFeatureSource)
features = partial(_source, types=[LayerType.VectorAnyGeometry])
polygons = partial(_source, types=[LayerType.VectorPolygon])
table = partial(_source, types=[LayerType.Vector])  # with or without geometries
# Unlike those sources, a layer can be edited.
vector_layer = partial(Parameter, core.QgsProcessingParameterVectorLayer)
any_layer = partial(Parameter, core.QgsProcessingParameterMapLayer)
field = partial(Parameter, core.QgsProcessingParameterField, parentLayerParameterName="SAMPLES")
file = partial(Parameter, core.QgsProcessingParameterFile)
extent = partial(Parameter, core.QgsProcessingParameterExtent, optional=True)
text = partial(Parameter, core.QgsProcessingParameterString, optional=True)
flag = partial(Parameter, core.QgsProcessingParameterBoolean, defaultValue=False)

raster_output = partial(Parameter, core.QgsProcessingParameterRasterDestination)
features_output = partial(Parameter, core.QgsProcessingParameterFeatureSink)
table_output = partial(features_output, type=LayerType.Vector)
points_output = partial(features_output, type=LayerType.VectorPoint)
polygons_output = partial(features_output, type=LayerType.VectorPolygon)
file_output = partial(Parameter, core.QgsProcessingParameterFileDestination)

# Results, which a run returns and the user does not set.
figure = partial(Parameter, core.QgsProcessingOutputNumber)
mapping_result = partial(Parameter, core.QgsProcessingOutputVariant)
layer_result = partial(Parameter, core.QgsProcessingOutputVectorLayer)


def choice(name: str, label: str, options: Sequence[str], **keywords: Any) -> Parameter:
    """The first option is the default. Scripts give an option's text, and not its index."""
    keywords = {"defaultValue": options[0], "usesStaticStrings": True, **keywords}
    return Parameter(core.QgsProcessingParameterEnum, name, label, options=[*options], **keywords)


def number(name: str, label: str, default: float | None = None, **keywords: Any) -> Parameter:
    """A number without a default is optional."""
    keywords.setdefault("type", core.Qgis.ProcessingNumberParameterType.Double)
    keywords.update(defaultValue=default, optional=default is None)
    return Parameter(core.QgsProcessingParameterNumber, name, label, **keywords)


integer = partial(number, type=core.Qgis.ProcessingNumberParameterType.Integer)
