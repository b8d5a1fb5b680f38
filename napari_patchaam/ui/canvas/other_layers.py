"""The user's own layers are hidden while ours are in the viewer, or they would show around and through a case."""

from napari.layers import Layer
from qtpy.QtCore import QObject

from .case_canvas import CaseCanvas


class OtherLayers(QObject):
    def __init__(self, canvas: CaseCanvas) -> None:
        super().__init__(canvas)
        self._canvas, self._layers = canvas, canvas.viewer.layers
        self._hidden: list[Layer] = []
        canvas.layer_made.connect(self._hide)
        self._layers.events.removed.connect(self._show_again)

    def _hide(self, ours: Layer) -> None:
        if ours is self._canvas.image:
            for layer in self._layers:
                if layer.visible and layer is not ours:
                    layer.visible = False
                    self._hidden.append(layer)

    def _show_again(self) -> None:
        self._hidden = [layer for layer in self._hidden if layer in self._layers]
        if not self._canvas.layers:
            while self._hidden:
                self._hidden.pop().visible = True
