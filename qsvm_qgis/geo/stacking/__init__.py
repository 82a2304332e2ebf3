"""Turning band files, downloads and NetCDF files into acquisitions, and writing their stack."""
