"""Rasters and geometries through GDAL. Call these inside `geo.raster.gdal_errors()`."""
