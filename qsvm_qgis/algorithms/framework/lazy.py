"""What the algorithms need only when they run. `lazy.NAME` imports it on first use.

The algorithms load when QGIS starts, and must not bring NumPy or GDAL with them. The imports below
never run: mypy checks against them, and `__getattr__` parses them to find each name's module.
"""

# ruff: noqa: F401
import ast
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qsvm_qgis.algorithms.framework.destinations import vector_file
    from qsvm_qgis.algorithms.framework.failures import check_gdal, plain_message
    from qsvm_qgis.algorithms.framework.inputs import (
        optional_table,
        read_map,
        read_samples,
        read_scene,
        read_table,
        why_unreadable,
    )
    from qsvm_qgis.algorithms.framework.layouts import PdfWriter
    from qsvm_qgis.algorithms.framework.maprequests import (
        map_options,
        map_paths,
        matching,
        model_choice,
        pixel_counts,
        read_classifier,
        run_mapping,
    )
    from qsvm_qgis.algorithms.framework.postprocessing import show_results
    from qsvm_qgis.algorithms.framework.run import Run
    from qsvm_qgis.algorithms.framework.training import run_training
    from qsvm_qgis.algorithms.framework.trainrequests import (
        read_settings,
        sample_request,
        typed_parameters,
    )
    from qsvm_qgis.algorithms.framework.vectoroutputs import protect_labels, write_styled
    from qsvm_qgis.core.accuracy.pointdesign import REFERENCE
    from qsvm_qgis.core.accuracy.referencelabels import classes_to_offer
    from qsvm_qgis.core.inputs.classes import label_key
    from qsvm_qgis.core.inputs.columns import SAMPLE_ID
    from qsvm_qgis.dependencies import catalogue
    from qsvm_qgis.dependencies.check import install_missing, summarise
    from qsvm_qgis.dependencies.folder import PackageFolder
    from qsvm_qgis.geo.description.dates import period
    from qsvm_qgis.geo.description.reading import Stated
    from qsvm_qgis.geo.raster.reader import RasterSource, gdal_errors
    from qsvm_qgis.geo.seabass.stations import station_table
    from qsvm_qgis.geo.series.mosaic import Frame
    from qsvm_qgis.geo.stacking.scenes import Reading
    from qsvm_qgis.geo.tables.table import NewTable
    from qsvm_qgis.jobs.assess import AssessRequest, assess
    from qsvm_qgis.jobs.compare import CompareRequest, compare_methods
    from qsvm_qgis.jobs.extract import extract_spectra
    from qsvm_qgis.jobs.predict import PredictRequest, predict_features
    from qsvm_qgis.jobs.prepare.match import MatchRequest, match_scene
    from qsvm_qgis.jobs.prepare.series import StackDatesRequest, stack_dates
    from qsvm_qgis.jobs.prepare.stack import StackRequest, refuse_overwriting, stack
    from qsvm_qgis.jobs.regressors import model_for_scene, model_for_table
    from qsvm_qgis.jobs.results.areas import AreasRequest, class_areas
    from qsvm_qgis.jobs.results.change import ChangeRequest, compare_maps
    from qsvm_qgis.jobs.results.correct import CorrectRequest, correct_map
    from qsvm_qgis.jobs.results.mapreport import ReportRequest, report_map
    from qsvm_qgis.jobs.results.polygons import PolygonsRequest, vectorize
    from qsvm_qgis.jobs.results.sieve import SieveRequest, sieve_map
    from qsvm_qgis.jobs.results.timeseries import TimeSeriesRequest, time_series
    from qsvm_qgis.jobs.results.update import UpdateRequest, update_map
    from qsvm_qgis.jobs.suggest import SuggestRequest, suggest_samples
    from qsvm_qgis.jobs.validationpoints import PointsRequest, draw_points
    from qsvm_qgis.layers import styles
    from qsvm_qgis.layers.features import with_columns
    from qsvm_qgis.layers.obvious import obvious_inputs
    from qsvm_qgis.layers.scenes import scene_of
    from qsvm_qgis.layers.suggestions import add_suggestions, offer_suggestions
    from qsvm_qgis.layers.tables import wkt
    from qsvm_qgis.layers.traininglayer import TrainingLayer
else:

    def __getattr__(name: str) -> Any:
        if name not in _modules():
            raise AttributeError(f"{__name__} has no {name}")
        # QGIS tracks `__import__`, and so unloads the module with the plugin.
        return getattr(__import__(_modules()[name], fromlist=[name]), name)


@cache
def _modules() -> dict[str, str]:
    """The module that each name is imported from."""
    nodes = ast.walk(ast.parse(Path(__file__).read_bytes()))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    return {alias.name: str(node.module) for node in imports for alias in node.names}
