"""The scene that the user draws on."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from qsvm_qgis.core import defaults
from qsvm_qgis.core.cache import ArrayCache
from qsvm_qgis.core.inputs.bandchoice import choose_bands
from qsvm_qgis.core.progress import Progress
from qsvm_qgis.core.settings import Settings
from qsvm_qgis.core.texture import weights
from qsvm_qgis.core.texture.recipe import Texture
from qsvm_qgis.geo.mapping.checkpoints import PointReader
from qsvm_qgis.geo.raster.grid import Window
from qsvm_qgis.geo.raster.reader import Raster, RasterSource
from qsvm_qgis.geo.raster.scene import Chip, SceneBands, SceneReader
from qsvm_qgis.geo.sampling.region import grow_region, pixel_at
from qsvm_qgis.jobs.files import Scene
from qsvm_qgis.jobs.live.pixels import CACHE_BYTES
from qsvm_qgis.jobs.live.preview import View, step_for

# In screen pixels. Many small samples are more use than one large one, and a leak stays small.
GROW_REACH = 100


@dataclass(frozen=True)
class Recipe:
    """Train classifier's parameters that the panel offers. The mask belongs to the scene."""

    smoothing: str = defaults.SMOOTHINGS[0]
    texture: str = defaults.TEXTURES[0]
    bands: tuple[str, ...] = ()
    balance: bool = False

    @property
    def settings(self) -> Settings:
        return Settings(balance=self.balance)


@dataclass(frozen=True)
class LiveScene(Scene):
    """It caches the pixels under the polygons apart from those in view, so a pan drops none."""

    recipe: Recipe = field(default_factory=Recipe)
    sampled: ArrayCache = field(default_factory=partial(ArrayCache, CACHE_BYTES))
    shown: ArrayCache = field(default_factory=partial(ArrayCache, CACHE_BYTES))

    def open(self) -> Raster:
        return _CachedRaster(self.source, self.sampled)

    @cached_property
    def bands(self) -> SceneBands:
        """Those that the classifier reads."""
        chosen = choose_bands(Raster(self.source).bands, self.recipe.bands, True, Progress())
        return SceneBands(self.source, tuple(band.number for band in chosen), self.mask)

    @cached_property
    def lacks_network(self) -> bool:
        """Whether texture is wanted, and cannot be had."""
        from qsvm_qgis.jobs.texture import wants_texture  # too slow to load on the main thread

        is_wanted = wants_texture(self.recipe.texture, [Raster(self.source).grid])
        return is_wanted and not weights.is_installed()

    @cached_property
    def point_reader(self) -> "_CachedPointReader":
        return _CachedPointReader(self.bands)

    def region(self, x: float, y: float, tolerance: float, view: View) -> bytes:
        """Grows among the pixels in view, so that it reaches as far on the screen at any zoom."""
        raster = Raster(replace(self.source, step=step_for(Raster(self.source).grid, view)))
        reach = GROW_REACH * view.pixels_per_screen_pixel(raster.grid)
        return grow_region(raster, self.bands.numbers, x, y, tolerance, reach)

    def spectrum(self, x: float, y: float) -> list[float]:
        """Empty where there are no data."""
        raster = Raster(self.source)
        if (pixel := pixel_at(raster.grid, x, y)) is None:
            return []
        values, valid = raster.read(pixel, self.bands.numbers)
        return values[:, 0].tolist() if valid[0] else []


class _CachedRaster(Raster):
    """After an edit, sampling asks for the same windows, except the one with the edit."""

    def __init__(self, source: RasterSource, cache: ArrayCache) -> None:
        super().__init__(source)
        self._cache = cache

    def read(self, window: Window, numbers: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        from_file = super().read
        return self._cache.get((window, *numbers), lambda: from_file(window, numbers))


class _CachedPointReader(PointReader):
    """Every new map is measured in the same windows."""

    def __init__(self, scene: SceneBands) -> None:
        super().__init__(scene)
        self._scene, self._cache = scene, ArrayCache(CACHE_BYTES)
        self._textures: SceneReader | None = None

    def with_texture(self, texture: Texture | None) -> PointReader:
        """A reader that shares this one's cache."""
        reader = copy(self)
        reader._textures = SceneReader(replace(self._scene, texture=texture)) if texture else None
        return reader

    def read(self, window: Window, halo: int) -> Chip:
        wider, from_file = self.grid.around(window, halo), super().read

        def arrays() -> tuple[np.ndarray, ...]:
            chip = from_file(wider, 0)
            return chip.values, chip.valid, chip.kept

        chip = Chip(wider, *self._cache.get(wider, arrays))
        return self._textures.with_texture(chip) if self._textures else chip
