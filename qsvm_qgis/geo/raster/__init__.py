"""Reading rasters: their grids, pixels and masks."""
