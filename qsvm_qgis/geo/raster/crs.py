"""Coordinate reference systems, given as WKT, with x always first."""

import math
from functools import lru_cache

from osgeo import osr

from qsvm_qgis.core.errors import InputError


def reference(crs: str) -> osr.SpatialReference:
    with osr.ExceptionMgr():
        system = osr.SpatialReference(crs)
    system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return system


@lru_cache
def same_crs(first: str, second: str) -> bool:
    return first == second or bool(reference(first).IsSame(reference(second)))


def transformation(source: str, target: str) -> osr.CoordinateTransformation:
    """Raises `RuntimeError` if PROJ knows no transformation between them."""
    with osr.ExceptionMgr():
        return osr.CoordinateTransformation(reference(source), reference(target))


@lru_cache
def are_linked(first: str, second: str) -> bool:
    """Whether coordinates can be transformed between them. Two missing CRSs count as the same."""
    if first == second or not first or not second:
        return first == second
    try:
        return bool(transformation(first, second))
    except (RuntimeError, TypeError):
        return False


def refuse_unlinked(name: str, crs: str, other_name: str, other_crs: str) -> None:
    if are_linked(crs, other_crs):
        return
    if crs and other_crs:
        reason = "there is no transformation between their CRSs"
    else:
        reason = f"{other_name if crs else name} has no CRS"
    raise InputError(
        f"{name} cannot be lined up with {other_name}: {reason}. Set the right CRS in the layer's "
        "properties."
    )


@lru_cache
def turns(crs: str) -> tuple[float, ...]:
    """What may be added to an x without moving it on the globe: 0, and in degrees ±360 too."""
    system = reference(crs)
    if not system.IsGeographic():
        return (0.0,)
    turn = float(round(2 * math.pi / system.GetAngularUnits(), 6))
    return 0.0, turn, -turn
