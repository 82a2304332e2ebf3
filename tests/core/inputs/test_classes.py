from qsvm_qgis.core.inputs.classes import build_classes
from qsvm_qgis.core.progress import Progress


def test_only_vegetation_is_green_by_default():
    names = ["building", "forest", "parking", "road", "grass", "water"]
    classes = build_classes(names, Progress()).values()
    channels = {each.name: bytes.fromhex(each.colour[1:]) for each in classes}
    assert {name for name, rgb in channels.items() if rgb[1] == max(rgb)} == {"forest", "grass"}
