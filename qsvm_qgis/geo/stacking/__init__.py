"""What Stack bands alone needs: from band files, downloads and NetCDF files to one raster."""
