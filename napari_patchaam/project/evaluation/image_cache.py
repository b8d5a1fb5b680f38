"""Every fold needs every image, and decoding and reducing one costs as much as learning from it."""

import threading
from collections.abc import Callable

import psutil

from napari_patchaam.core.image.image import Image
from napari_patchaam.core.image.pyramid import Pyramid
from napari_patchaam.project.model import Model

MOST_BYTES = 10**9
SHARE_OF_FREE_MEMORY = 0.25
LEVEL_BYTES_PER_PIXEL = 4 / 3  # single precision, for a quarter of the pixels, a sixteenth, and so on


class ImageCache:
    """Keeps the first images that fit. Each fold goes through all, so making room for others would gain nothing."""

    def __init__(self) -> None:
        self._room = min(MOST_BYTES, SHARE_OF_FREE_MEMORY * psutil.virtual_memory().available)
        self._kept: dict[Callable[[], Image], tuple[Image, Pyramid]] = {}
        self._lock = threading.Lock()

    def image(self, load: Callable[[], Image]) -> Image:
        """For its last use, so it is not kept unless it is already."""
        return self._kept[load][0] if load in self._kept else load()

    def get(self, load: Callable[[], Image]) -> tuple[Image, Pyramid]:
        """From any thread."""
        if load in self._kept:
            return self._kept[load]
        image = load()
        prepared = image, Model.prepare(image)
        cost = image.pixels.nbytes + LEVEL_BYTES_PER_PIXEL * image.pixels.size
        with self._lock:
            if cost <= self._room:
                self._room -= cost
                self._kept[load] = prepared
        return prepared
