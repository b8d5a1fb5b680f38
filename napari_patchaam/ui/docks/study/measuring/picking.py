"""Choosing a measurement's points, lines and contours by clicking on the image."""

from contextlib import suppress

import numpy as np
from qtpy.QtCore import Signal

from napari_patchaam.core.errors import InputError
from napari_patchaam.core.image.image import Calibration
from napari_patchaam.core.statistics.geometry import as_rows_and_columns
from napari_patchaam.formats.definitions import CONSTRUCTIONS, LineName
from napari_patchaam.formats.measurements import scene_of, values_of
from napari_patchaam.formats.scene import Scene
from napari_patchaam.formats.template import Template
from napari_patchaam.ui.canvas.overlay import GREY, YELLOW, OverlayData, handles, paths
from napari_patchaam.ui.state.view_state import ViewState
from napari_patchaam.ui.tools.base import MousePress, Tool

from .draft import Draft
from .overlay import traced

_ASKS = {
    "landmarks": "Click a point",
    "lines": "Click a grey line, or two points that a line runs through",
    "contours": "Click a contour",
    "positive": "Click two points in the direction that counts as positive",
}
_STOPS_ALONG_A_LINE = 200


class PartPicker(Tool):
    """It keeps the keys until the draft is saved or dropped, so that Enter never accepts the case by mistake."""

    picked = Signal()
    completed = Signal()
    dropped = Signal()

    is_precise = False

    def __init__(self, state: ViewState, draft: Draft) -> None:
        super().__init__(state)
        self._draft = draft
        self._passed: set[str] = {"of"}
        self._line_start: str | None = None

    @property
    def _source(self) -> str | None:
        """What the next click is for."""
        draft = self._draft
        unfilled = (source for source, counts in draft.takes.items() if len(draft.chosen[source]) < counts[-1])
        return next((source for source in unfilled if source not in self._passed), None)

    def _has_enough(self, source: str) -> bool:
        return len(self._draft.chosen[source]) in self._draft.takes[source] and not self._line_start

    @property
    def prompt(self) -> str:
        if (source := self._source) is None:
            return "Enter saves it. Backspace takes back the last click."
        if self._line_start:
            return "Click the point that it runs to."
        return _ASKS[source] + (", or press Enter." if self._has_enough(source) else ".")

    def click(self, press: MousePress) -> None:
        if (source := self._source) is None:
            return
        name = self._contour_at(press) if source == "contours" else self._point_at(press)
        picked: LineName | None = name
        if source in ("lines", "positive"):
            if name and not self._line_start:
                self._line_start = name
                return self.state.refresh()
            picked = (self._line_start, name) if self._line_start and name else self._line_at(press)
        if picked is None:
            raise InputError(f"Nothing is there. {self.prompt}")
        self._line_start = None
        self._draft.chosen[source].append(picked)
        self.picked.emit()

    def finish(self) -> None:
        if (source := self._source) and self._has_enough(source):
            self._passed.add(source)
        if self._source is None:
            self.completed.emit()
        self.state.refresh()

    def back(self) -> None:
        if not self._line_start:
            next((names for names in reversed(self._draft.chosen.values()) if names), [""]).pop()
        self._line_start, self._passed = None, {"of"}
        self.picked.emit()

    def cancel(self) -> None:
        self.dropped.emit()

    def overlay(self) -> OverlayData:
        scene, scope = self._scene(self._draft.template), self._draft.scope()
        built = scope.names("point")[len(scene.template.measurable) :]
        overlay = self._marks(scene, built, scope.names("line"), GREY)
        chosen = self._draft.chosen
        points = [*map(str, chosen.get("landmarks", ())), *filter(None, [self._line_start])]
        overlay += self._marks(scene, points, [*chosen.get("lines", ()), *chosen.get("positive", ())], YELLOW)
        with suppress(InputError):  # It is not complete yet.
            overlay += self._preview(*self._draft.applied())
        return overlay

    def _preview(self, template: Template, name: str) -> OverlayData:
        scene = self._scene(template)
        if self._draft.kind in CONSTRUCTIONS:
            is_line = CONSTRUCTIONS[self._draft.kind].gives == "line"
            return self._marks(scene, [name] * (not is_line), [name] * is_line, YELLOW)
        pairs = zip(template.measurements, values_of(scene, self._calibration), strict=True)
        return traced(scene, self._calibration, [(each, value, YELLOW) for each, value in pairs if each.name == name])

    def _marks(
        self, scene: Scene, points: list[str], lines: list[LineName] | list[str], colour: np.ndarray
    ) -> OverlayData:
        places = self._in_pixels(np.array([scene.point(name)[0] for name in points]))
        ends = self._in_pixels(np.reshape([scene.line(name) for name in lines], (-1, 2)))
        places, ends = places[np.isfinite(places[:, 0])], ends[np.isfinite(ends).all(axis=(1, 2))]
        return handles(places, "cross", 13, colour) + paths(ends, colour)

    @property
    def _calibration(self) -> Calibration:
        assert self.state.image is not None
        return self.state.image.calibration

    def _scene(self, template: Template) -> Scene:
        return scene_of(template, self.state.editing()[1].points, self._calibration, self.state.other_side)

    def _in_pixels(self, points: np.ndarray) -> np.ndarray:
        return as_rows_and_columns(points) / self._calibration.pixel

    def _point_at(self, press: MousePress) -> str | None:
        names = self._draft.scope().names("point")
        index = press.nearest(self._in_pixels(self._scene(self._draft.template).points(names)[0]))
        return None if index is None else names[index]

    def _line_at(self, press: MousePress) -> str | None:
        scene, names = self._scene(self._draft.template), self._draft.scope().names("line")
        stops = [np.linspace(line.start, line.end, _STOPS_ALONG_A_LINE) for line in map(scene.line, names)]
        index = press.nearest(self._in_pixels(np.ravel(stops)))
        return None if index is None else names[index // _STOPS_ALONG_A_LINE]

    def _contour_at(self, press: MousePress) -> str | None:
        """That of the nearest landmark, however far."""
        owners = [
            (i, each.name)
            for each, chain in zip(self._draft.template.contours, self.state.topology.chains, strict=True)
            for i in chain.indices
        ]
        index = press.nearest(self.state.editing()[1].points[[i for i, _ in owners]], reach=np.finfo(float).max)
        return None if index is None else owners[index][1]
