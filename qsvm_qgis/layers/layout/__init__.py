"""A map's report as one of QGIS's layouts."""
