"""Reading a PDF back, with Poppler's programs, which come with QGIS."""

import io
import subprocess

import numpy as np
from PIL import Image


def text_of(path):
    """With single spaces, and a table's rows from left to right."""
    text = subprocess.check_output(["pdftotext", "-layout", "-enc", "UTF-8", path, "-"])
    return " ".join(text.decode().split())


def picture_of(path, dpi=50):
    """(rows, columns, 3), of the first page."""
    png = subprocess.check_output(["pdftoppm", "-png", "-r", str(dpi), "-l", "1", path])
    return np.array(Image.open(io.BytesIO(png)).convert("RGB"))


def has_colour(picture, colour):
    """Poppler's scaling of an image rounds its colours."""
    return (np.abs(picture - np.array(list(bytes.fromhex(colour[1:])))) <= 2).all(axis=2)


def shares_of(path, colours):
    """How much of the first page each colour covers."""
    picture = picture_of(path)
    return [has_colour(picture, colour).mean() for colour in colours]
