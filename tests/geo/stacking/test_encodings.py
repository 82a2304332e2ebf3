"""One true scene, as each product stores and names it, gives the truth or an error."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qsvm_qgis.core.errors import InputError
from qsvm_qgis.core.facts.units import why_unknown
from tests.helpers.downloads import MTD, stacked
from tests.helpers.files import write_raster

# Green, red and near infrared.
COVERS = {
    "forest": (0.05, 0.03, 0.29),
    "lake": (0.02, 0.008, 0.003),
    "soil": (0.13, 0.18, 0.27),
    "desert": (0.28, 0.39, 0.46),
    "snow": (0.84, 0.82, 0.75),
}
SENTINEL, LANDSAT, PLAIN = ("B03", "B04", "B08"), ("B3", "B4", "B5"), ("B3", "B4", "B8")
L2, L1 = (f"LC09_{level}_190026_20230601_20230607_02_T1" for level in ("L2SP", "L1TP"))
SAFE = "S2A_MSIL2A_{0}T100031_N{1}_R122_T33UUP_{0}T160000.SAFE/GRANULE/L2A/IMG_DATA/R10m"
MTL = "SUN_ELEVATION = 30\n" + "".join(
    f"REFLECTANCE_MULT_BAND_{n} = 2e-5\nREFLECTANCE_ADD_BAND_{n} = -0.1\n" for n in "345"
)
PLANET = "20230912_175450_00_2439_3B_AnalyticMS"
PLANET_XML = f"<a>{'<reflectanceCoefficient>2e-5</reflectanceCoefficient>' * 3}</a>"


@dataclass(frozen=True)
class Delivery:
    """`file` has {} for the band where each has a file. `is_sure`: it never needs an error."""

    file: str
    bands: tuple
    scale: float
    offset: float = 0.0
    is_sure: bool = True
    side_file: tuple = ()
    nodata: float | None = None
    more: tuple = ()


DELIVERIES = [
    Delivery("T33UUP_20230601T100031_{}_10m", SENTINEL, 1e-4, -0.1, True, ("MTD_MSIL2A.xml", MTD)),
    Delivery("T33UUP_20220125T100031_{}_10m", SENTINEL, 1e-4, -0.1),
    Delivery("T33UUP_20230601T100031_{}_10m_clip", SENTINEL, 1e-4, -0.1),
    Delivery("T33UUP_20220124T100031_{}_10m", SENTINEL, 1e-4, 0, False),
    Delivery("T33UUP_20190601T100031_{}_10m", SENTINEL, 1e-4, -0.1, False),
    Delivery(SAFE.format(20190601, "0500") + "/T33UUP_20190601T100031_{}", SENTINEL, 1e-4, -0.1),
    Delivery(SAFE.format(20190601, "0212") + "/T33UUP_20190601T100031_{}", SENTINEL, 1e-4),
    Delivery("S2B_T33UUP_20190601T100031_L2A/{}", SENTINEL, 1e-4, -0.1, nodata=0),
    Delivery("S2B_33UUP_20190601_0_L2A/{}", ("green", "red", "nir"), 1e-4, nodata=0),
    Delivery("S2B_33UUP_20230601_0_L2A/{}", SENTINEL, 1e-4, 0, False, nodata=0),
    Delivery("S2B_33UUP_20230601_0_L2A/{}", SENTINEL, 1e-4, -0.1, False, nodata=0),
    Delivery("{}", SENTINEL, 1e-4, 0, False, nodata=0),
    Delivery("{}", SENTINEL, 1e-4, -0.1, False, ("product_metadata.xml", MTD), nodata=0),
    Delivery("{}", SENTINEL, 1e-4, -0.1, False),
    Delivery("export", PLAIN, 1e-4, 0, False, more=("QA60",)),
    Delivery("export", PLAIN, 1e-4, -0.1, False, more=("QA60",)),
    Delivery("my scene", PLAIN, 1e-4, -0.1, False),
    Delivery("S2A_MSIL2A_20230601_subset", PLAIN, 1e-4, -0.1, False),
    Delivery("2025-08-30-00_00_2025-08-30-23_59_Sentinel-2_L2A_{}_(Raw)", SENTINEL, 1 / 65535),
    Delivery(L2 + "_SR_{}", LANDSAT, 2.75e-5, -0.2),
    Delivery(L2 + "/{}", ("green", "red", "nir08"), 2.75e-5, -0.2),
    Delivery("renamed/{}", ("green", "red", "nir08"), 2.75e-5, -0.2, False),
    Delivery("S2B_MSIL2A_20230801T100031_R122/{}", ("green", "red", "nir"), 1e-4, -0.1, False),
    Delivery("S2B_MSIL2A_20230801_subset", ("green", "red", "nir"), 1e-4, -0.1, False),
    Delivery(L2 + "_merged", LANDSAT, 2.75e-5, -0.2),
    Delivery(L1 + "_{}", LANDSAT, 4e-5, -0.2, True, (f"{L1}_MTL.txt", MTL)),
    Delivery(L1 + "_merged", LANDSAT, 4e-5, -0.2, False),
    Delivery("LC08_CU_003009_20230601_20230610_02_TOA_{}", LANDSAT, 2.75e-5, -0.2),
    Delivery("L09.002_SR_{}_CU_20230530T000000_aid0001", LANDSAT, 2.75e-5, -0.2),
    Delivery("export", ("SR_B3", "SR_B4", "SR_B5"), 2.75e-5, -0.2, more=("SR_QA_AEROSOL",)),
    Delivery("HLS.L30.T13RCN.2024128T173909.v2.0.{}", ("B03", "B04", "B05"), 1e-4),
    Delivery("HLSS30.020_{}_20230530T000000_aid0001", SENTINEL, 1e-4),
    Delivery(PLANET + "_SR_clip", ("green", "red", "nir"), 1e-4),
    Delivery(PLANET + "_toar_clip", ("green", "red", "nir"), 1e-4),
    Delivery(
        PLANET, ("green", "red", "nir"), 2e-5, 0, True, (f"{PLANET}_metadata.xml", PLANET_XML)
    ),
]


def deliver(folder, delivery, truth, dtype, has_side_file):
    stored = np.round((truth - delivery.offset) / delivery.scale).astype(dtype)
    if has_side_file:
        (folder / delivery.side_file[0]).write_text(delivery.side_file[1])
    (folder / delivery.file).parent.mkdir(parents=True, exist_ok=True)
    if "{}" in delivery.file:
        return [
            write_raster(
                folder / f"{delivery.file.format(band)}.tif", plane, nodata=delivery.nodata
            )
            for band, plane in zip(delivery.bands, stored, strict=True)
        ]
    stored = np.concatenate([stored, np.zeros((len(delivery.more), *truth.shape[1:]), dtype)])
    return [
        write_raster(folder / f"{delivery.file}.tif", stored, [*delivery.bands, *delivery.more])
    ]


@pytest.mark.parametrize("delivery", DELIVERIES, ids=lambda delivery: delivery.file[-32:])
@pytest.mark.parametrize(
    ("covers", "dtype", "has_side_file", "restacks"),
    [
        (["forest", "lake"], np.uint16, True, False),
        (["desert", "snow"], np.uint16, False, True),
        (["soil", "lake"], np.float32, True, False),
    ],
    ids=["dark", "bright and stacked twice", "floats"],
)
def test_a_scene_gives_its_true_reflectance_and_index_or_an_error(
    tmp_path, delivery, covers, dtype, has_side_file, restacks
):
    noise = np.random.default_rng(0).normal(1, 0.03, (3, 4, len(covers)))
    truth = np.transpose([COVERS[cover] for cover in covers])[:, None] * noise
    has_side_file = has_side_file and bool(delivery.side_file)
    is_sure = delivery.is_sure and (has_side_file or not delivery.side_file) and dtype == np.uint16
    inputs = deliver(tmp_path, delivery, truth, dtype, has_side_file)
    if restacks:  # what was unknown must still be unknown in a stack
        stacked(tmp_path, inputs)
        inputs = [(tmp_path / "stack.tif").rename(tmp_path / "first.tif")]
    try:
        layers, raster, _ = stacked(tmp_path, inputs, indices=("NDVI",))
    except InputError as error:
        assert not is_sure and ("SCALE" in str(error) or "metadata file" in str(error))
        return
    *bands, ndvi = layers.values()
    assert not any(why_unknown(band.units) for band in raster.bands)
    scale = 1e-4 if np.max(bands) > 2 else 1  # a scene of no known product keeps its values
    assert not is_sure or scale == 1
    assert_allclose(np.multiply(bands, scale), truth, atol=1e-4)
    assert_allclose(ndvi, (truth[2] - truth[1]) / (truth[2] + truth[1]), atol=0.015)


@pytest.mark.parametrize("delivery", [d for d in DELIVERIES if not d.is_sure and d.offset])
def test_the_user_can_state_what_the_files_do_not(tmp_path, delivery):
    truth = np.reshape(COVERS["desert"], (3, 1, 1))
    inputs = deliver(tmp_path, delivery, truth, np.uint16, False)
    with pytest.raises(InputError, match="NDVI needs to know the unit"):
        stacked(tmp_path, inputs, indices=("NDVI",))
    with pytest.raises(InputError, match="NDVI needs to know the unit"):
        stacked(tmp_path, inputs, indices=("NDVI",), scale=delivery.scale)
    facts = {"scale": delivery.scale, "offset": delivery.offset}
    layers, *_ = stacked(tmp_path, inputs, indices=("NDVI",), **facts)
    assert layers["NDVI"].item() == pytest.approx(0.07 / 0.85, abs=1e-3)
