"""A map's record as a paragraph of methods. What the record lacks is left unsaid."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from qsvm_qgis.core.errors import listing
from qsvm_qgis.core.solvers import DESCRIPTIONS

Step = Mapping[str, Any]
_ORIGINS = ("classified", "updated", "compared")


def methods(steps: Sequence[Step]) -> str:
    sentences = []
    if not any(step.get("step") in _ORIGINS for step in steps):
        sentences.append("The map does not record how it was classified.")
    for step in steps:
        try:
            sentences += _SENTENCES[step["step"]](step)
        except (KeyError, TypeError, ValueError):  # of a later version, or edited by hand
            sentences.append("It records a step that cannot be read.")
    return " ".join(filter(None, sentences))


def percent(share: float) -> str:
    """A small share is not rounded away."""
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _classified(step: Step) -> list[str]:
    smoothing = step["smoothing"]
    unclassified = [] if step["force_class"] else ["unlike all the training data"]
    if step["min_confidence"]:
        unclassified.append(f"with a confidence under {step['min_confidence']:.0%}")
    return [
        f"The map was classified from {_image(step)}.",
        *_model(step, "" if step["trained_on_image"] else "beforehand "),
        "The classes were not smoothed."
        if smoothing == "off"
        else f"The classes were smoothed among similar pixels nearby (setting: {smoothing}).",
        f"Pixels {', or '.join(unclassified)} were left unclassified." if unclassified else "",
        _masked(step),
    ]


def _updated(step: Step) -> list[str]:
    return [
        f"The map is an update of the earlier map “{step['earlier']}” from {_image(step)}.",
        "The earlier map gave the training labels, and its classes were kept unless the image "
        "clearly showed another.",
        *_model(step, ""),
        _masked(step),
    ]


def _compared(step: Step) -> list[str]:
    before, after = (
        f"“{step[key]}”{_of_date(step.get(f'{key}_date'))}" for key in ("before", "after")
    )
    return [f"The map compares the classes of the map {before} with those of {after}."]


def _corrected(step: Step) -> list[str]:
    if not step["pixels"]:
        return []
    return [
        f"Corrections from {_count(step['polygons'], 'polygon')} then changed "
        f"{_count(step['pixels'], 'pixel')}, {percent(step['share'])} of the map."
    ]


def _sieved(step: Step) -> list[str]:
    least = " to ".join(f"{pixels:,}" for pixels in step["least_pixels"])
    return [
        f"Patches of under {least} pixels were then merged with their neighbours, which changed "
        f"{_count(step['pixels'], 'pixel')}."
    ]


def _image(step: Step) -> str:
    bands = step["bands"]
    image = f"the image “{step['image']}”" if "image" in step else "an image"
    text = f"{image}{_of_date(step.get('date'))}, using {_count(len(bands), 'band')}"
    are_unnamed = bands == [f"band {n + 1}" for n in range(len(bands))]
    return text if are_unnamed else f"{text} ({listing(bands)})"


def _model(step: Step, when: str) -> list[str]:
    training = ""
    if "polygons" in step:
        sites = _count(step["polygons"], "labelled polygon or point", "labelled polygons or points")
        training = f", trained {when}on {_count(step['samples'], 'pixel')} from {sites}"
    elif "samples" in step:
        training = f", trained {when}on {_count(step['samples'], 'sample')}"
    weights = ", with equal weight for each class" if step.get("balance") else ""
    sentences = [f"The classifier is a support vector machine{training}{weights}.", _solved(step)]
    if step.get("texture"):
        texture = str(step["texture"]).rstrip(".")
        sentences.append(f"The classifier also used the image's texture: {texture}.")
    if step.get("neighbourhood"):
        sentences.append("Each spectrum was first averaged with similar ones around it.")
    return sentences


def _solved(step: Step) -> str:
    if step.get("method") == "classical":
        return "It was fitted classically, with scikit-learn."
    if "method" not in step or "solver" not in step:
        return ""
    solver = DESCRIPTIONS.get(step["solver"], f"the sampler {step['solver']}")
    solver = solver.replace("this computer", "an ordinary computer")
    if step["solver"] == "dwave" and "annealer" in step:
        solver = f"{step['annealer']}, between classical steps"
    return (
        f"Its training (method: {step['method']}) was posed as binary optimisation problems, "
        f"QUBOs, which were answered by {solver}."
    )


def _masked(step: Step) -> str:
    masks = [f"the image's own {listing(step['clouds'])}"] if "clouds" in step else []
    if "mask" in step:
        masks.append("a mask of polygons" if step["mask"] == "polygons" else "a raster mask")
    return f"Ground was left out according to {' and '.join(masks)}." if masks else ""


def _of_date(text: str | None) -> str:
    return f" of {str(text).replace('/', ' to ')}" if text else ""


def _count(number: int, one: str, several: str = "") -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


_SENTENCES: dict[str, Callable[[Step], list[str]]] = {
    "classified": _classified,
    "updated": _updated,
    "compared": _compared,
    "corrected": _corrected,
    "sieved": _sieved,
}
