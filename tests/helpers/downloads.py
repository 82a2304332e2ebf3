"""Small imitations of what the agencies distribute: Sentinel-2, Landsat and NetCDF files."""

import numpy as np
from osgeo import gdal, gdal_array

from qsvm_qgis.core.progress import Progress
from qsvm_qgis.geo.raster.reader import Raster, RasterSource, gdal_errors
from qsvm_qgis.geo.stacking.downloads import Reading
from qsvm_qgis.jobs.prepare.stack import StackRequest, stack
from tests.helpers.files import NORTH, WEST, write_raster

LANDSAT_8 = "LC08_L2SP_190026_20230601_20230607_02_T1"
FLAG_MEANINGS = "ATMFAIL LAND PRODWARN SPARE COASTZ CLDICE SPARE"
FILL = -32767
CLEAR_QA = 21824  # Landsat's QA_PIXEL over clear land


def at_resolution(metres, west=WEST):
    return (west, metres, 0.0, NORTH, 0.0, -metres)


def read_stack(path):
    """Each band's values by name, as the plugin reads them, NaN for nodata; and the raster."""
    with gdal_errors():
        raster = Raster(RasterSource(str(path)))
        layers = {}
        for band in raster.bands:
            values, valid = raster.read(raster.grid.window, [band.number])
            layers[band.name] = np.where(valid, values[0], np.nan).reshape(raster.grid.height, -1)
    return layers, raster


def stacked(folder, inputs, resolution=None, indices=(), dem=None, terrain=(), **reading):
    """`read_stack` and the log of a stack that is made without QGIS."""
    sources, log = tuple(RasterSource(str(path)) for path in inputs), []
    request = StackRequest(sources, Reading(**reading), resolution, indices, dem, terrain)
    stack(request, folder / "stack.tif", Progress(info=log.append, warn=log.append))
    return (*read_stack(folder / "stack.tif"), "\n".join(log))


def write_sentinel_2(folder, date="20230601", offset=-1000, scl=4):
    """A Level 2A product of reflectance 0.2, whose top-left 20 m are the undeclared 0."""
    product = folder / f"S2A_MSIL2A_{date}T100031_N0509_R122_T33UUP_{date}T160000.SAFE"
    files = {10: ["B02", "B03", "B04", "B08", "TCI"], 20: ["B04", "B8A", "B11", "SCL"]}
    listed = ""
    for metres, bands in files.items():
        images = product / "GRANULE" / "L2A_T33UUP" / "IMG_DATA" / f"R{metres}m"
        images.mkdir(parents=True)
        values = np.full((120 // metres,) * 2, 2000 - offset, np.uint16)
        values[: 20 // metres, : 20 // metres] = 0
        for band in bands:
            stored = np.uint8(np.broadcast_to(scl, values.shape)) if band == "SCL" else values
            plain = write_raster(folder / "band.tif", stored, transform=at_resolution(metres))
            image = images / f"T33UUP_{date}T100031_{band}_{metres}m"
            listed += f"<IMAGE_FILE>{image.relative_to(product).as_posix()}</IMAGE_FILE>"
            with gdal_errors():
                options = ["REVERSIBLE=YES", "QUALITY=100"]
                gdal.Translate(f"{image}.jp2", str(plain), creationOptions=options)
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{i}">{offset}</BOA_ADD_OFFSET>' for i in range(13))
    sizes = "".join(
        f'<Size resolution="{m}"><NROWS>{120 // m}</NROWS><NCOLS>{120 // m}</NCOLS></Size>'
        f'<Geoposition resolution="{m}"><ULX>{WEST}</ULX><ULY>{NORTH}</ULY></Geoposition>'
        for m in (10, 20, 60)
    )
    (images.parent.parent / "MTD_TL.xml").write_text(
        "<Level-2A_Tile_ID><Geometric_Info><Tile_Geocoding>"
        f"<HORIZONTAL_CS_CODE>EPSG:32633</HORIZONTAL_CS_CODE>{sizes}"
        "</Tile_Geocoding></Geometric_Info></Level-2A_Tile_ID>"
    )
    (product / "MTD_MSIL2A.xml").write_text(
        '<?xml version="1.0" encoding="UTF-8"?><n1:Level-2A_User_Product '
        'xmlns:n1="https://psd-14.sentinel2.eo.esa.int/PSD/User_Product_Level-2A.xsd">'
        f"<n1:General_Info><Product_Info><PRODUCT_URI>{product.name}</PRODUCT_URI>"
        "<Query_Options><PRODUCT_FORMAT>SAFE_COMPACT"
        "</PRODUCT_FORMAT></Query_Options><Product_Organisation><Granule_List>"
        f'<Granule granuleIdentifier="T33UUP">{listed}</Granule></Granule_List>'
        "</Product_Organisation></Product_Info><Product_Image_Characteristics>"
        '<BOA_QUANTIFICATION_VALUE unit="none">10000</BOA_QUANTIFICATION_VALUE>'
        '<AOT_QUANTIFICATION_VALUE unit="none">1000.0</AOT_QUANTIFICATION_VALUE>'
        f"{offsets if offset else ''}"
        "</Product_Image_Characteristics></n1:General_Info></n1:Level-2A_User_Product>"
    )
    return product


def write_landsat(folder, scene, bands, **groups):
    """Band files of 10,000 with a first pixel of 0, and an MTL with these groups of keys."""
    values = np.full((4, 4), 10_000, np.uint16)
    values[0, 0] = 0
    clear = np.where(values, CLEAR_QA, 1).astype(np.uint16)
    (folder / f"{scene}_MTL.txt").write_text(
        "".join(
            f"  GROUP = {group}\n"
            + "".join(f"    {key} = {value}\n" for key, value in keys.items())
            + f"  END_GROUP = {group}\n"
            for group, keys in groups.items()
        )
    )
    return [
        str(write_raster(folder / f"{scene}_{band}.TIF", clear if band == "QA_PIXEL" else values))
        for band in bands
    ]


def write_netcdf(path, variables):
    """`variables` maps "group/name" or "name" to (dimension names, values, attributes)."""
    with gdal_errors():
        dataset = gdal.GetDriverByName("netCDF").CreateMultiDimensional(str(path))
        groups, dimensions = {"": dataset.GetRootGroup()}, {}
        for full_name, (axes, values, attributes) in variables.items():
            group, _, name = full_name.rpartition("/")
            if group not in groups:
                groups[group] = groups[""].CreateGroup(group)
            for axis, size in zip(axes, values.shape, strict=True):
                if axis not in dimensions:
                    dimensions[axis] = groups[""].CreateDimension(axis, None, None, size)
            array = groups[group].CreateMDArray(name, [dimensions[a] for a in axes], _type(values))
            for key, value in attributes.items():
                if key == "_FillValue":
                    array.SetNoDataValueDouble(value)
                elif isinstance(value, str):
                    array.CreateAttribute(key, [], gdal.ExtendedDataType.CreateString()).Write(
                        value
                    )
                else:
                    value = np.atleast_1d(value)
                    array.CreateAttribute(key, [value.size], _type(value)).Write(value.tolist())
            array.WriteArray(values)
    return path


def packed_rrs(axes, rrs):
    """A variable packed as NASA packs Rrs."""
    stored = np.where(np.isnan(rrs), FILL, np.round((rrs - 0.05) / 2e-6)).astype(np.int16)
    return axes, stored, {"_FillValue": FILL, "scale_factor": 2e-6, "add_offset": 0.05}


def write_level_3(path, latitudes=(40.25, 40.15, 40.05), **variables):
    axes = {
        "lat": (["lat"], np.float32(latitudes), {"units": "degrees_north"}),
        "lon": (["lon"], np.float32([-69.95, -69.85, -69.75, -69.65]), {"units": "degrees_east"}),
    }
    palette = (["rgb", "eightbitcolor"], np.zeros((3, 256), np.uint8), {})
    return write_netcdf(path, {**axes, **variables, "palette": palette})


def swath_positions(lines=40, pixels=30, longitude=-70.0, latitude=40.0):
    """A pass that runs north-north-west, with pixels of about a kilometre."""
    line, pixel = np.mgrid[:lines, :pixels] * 0.01
    east = longitude + (0.95 * pixel - 0.3 * line) / np.cos(np.radians(latitude))
    return (east + 180) % 360 - 180, latitude + 0.95 * line + 0.3 * pixel


def write_level_2(path, longitude, latitude, flags, wavelengths=None, **rrs):
    axes = ["number_of_lines", "pixels_per_line", "wavelength_3d"]
    meanings = {
        "flag_meanings": FLAG_MEANINGS,
        "flag_masks": np.int32([1, 2, 4, 8, 16, 512, -(2**31)]),
    }
    variables = {
        **{f"geophysical_data/{n}": packed_rrs(axes[: v.ndim], v) for n, v in rrs.items()},
        "geophysical_data/chlor_a": (axes[:2], np.ones(flags.shape, np.float32), {}),
        "geophysical_data/l2_flags": (axes[:2], flags.astype(np.int32), meanings),
        "navigation_data/longitude": (axes[:2], np.float32(longitude), {"_FillValue": -999}),
        "navigation_data/latitude": (axes[:2], np.float32(latitude), {"_FillValue": -999}),
    }
    if wavelengths:
        variables["sensor_band_parameters/wavelength_3d"] = (axes[2:], np.float32(wavelengths), {})
    return write_netcdf(path, variables)


def _type(values):
    return gdal.ExtendedDataType.Create(gdal_array.NumericTypeCodeToGDALTypeCode(values.dtype))


_OFFSETS = "".join(f'<BOA_ADD_OFFSET band_id="{n}">-1000</BOA_ADD_OFFSET>' for n in range(13))
MTD = f"<a><BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>{_OFFSETS}</a>"
