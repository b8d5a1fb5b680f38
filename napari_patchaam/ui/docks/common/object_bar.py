"""A button for each object of the image on show, and adding, removing and marking one as absent."""

from functools import partial

from qtpy.QtWidgets import QPushButton, QSizePolicy

from napari_patchaam.ui.state.listing import shown_summary, status_sign
from napari_patchaam.ui.tools.actions import ACTIONS
from napari_patchaam.ui.widgets.basics import Panel, button, fill, row, text_label
from napari_patchaam.ui.workspace import Workspace

CONVENTION = "The patient's right is on the image's left."
_MOST_BUTTONS = 7
_CHECKED_STYLE = "QPushButton:checked { background: #ffe14d; color: black; }"


class ObjectBar(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._ids: list[str] = []
        self.buttons = [
            _toggle(button("", partial(self._choose, place), ACTIONS["next object"].tooltip))
            for place in range(_MOST_BUTTONS)
        ]
        self.add = button("Add", self._add, "One more object in this image")
        self.remove = button("Remove", self._remove, "Remove this object. Undo brings it back")
        self.absent = _toggle(button("Absent", self._toggle_absent, "The image does not show this object"))
        self.convention = text_label(CONVENTION)
        fill(self, row(*self.buttons, self.absent), row(self.add, self.remove), self.convention)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.hide()

    @property
    def is_needed(self) -> bool:
        project, case = self.state.project, self.state.case
        if project is None:
            return False
        unusual = case is not None and (case.absent or len(project.objects(case.id)) > 1)
        return project.template.objects_per_image != "one" or unusual

    def refresh(self) -> None:
        project, case = self.state.project, self.state.case
        if project is None or case is None:
            return
        objects = project.objects(case.id)
        # Of more objects than there are buttons, those around the current one.
        first = max(min(objects.index(case.id) - _MOST_BUTTONS // 2, len(objects) - _MOST_BUTTONS), 0)
        self._ids = objects[first : first + _MOST_BUTTONS]
        for place, each in enumerate(self.buttons):
            each.setVisible(place < len(self._ids))
        for each, id in zip(self.buttons, self._ids, strict=False):
            name = project.object_name(id).capitalize() or "1"
            each.setText(status_sign(shown_summary(project, id)) + name)
            each.setChecked(id == case.id)
        kind = project.template.objects_per_image
        self.add.setVisible(kind == "many")
        self.remove.setVisible(kind != "pair")
        self.remove.setEnabled(len(objects) > 1 or bool(case.placed.any()))
        self.absent.setChecked(case.absent)
        self.absent.setVisible(case.absent or case.side is not None or len(objects) == 1)
        self.convention.setVisible(case.side is not None)

    def _choose(self, place: int) -> None:
        self.workspace.browser.show(self._ids[place])
        self.refresh()

    def _add(self) -> None:
        with self.messages.reporting():
            project, case = self.state.editing()
            self.workspace.browser.show(project.add_object(case.id))

    def _remove(self) -> None:
        with self.messages.reporting():
            project, case = self.state.editing()
            self.workspace.tools.current.cancel()
            project.remove_object(case.id)

    def _toggle_absent(self) -> None:
        with self.messages.reporting():
            project, case = self.state.editing()
            self.workspace.tools.current.cancel()
            if case.absent:
                project.clear(case.id)
                self.workspace.fitting.refit(afresh=True)
            else:
                project.mark_absent(case.id)
        self.refresh()


def _toggle(widget: QPushButton) -> QPushButton:
    widget.setCheckable(True)
    widget.setStyleSheet(_CHECKED_STYLE)
    widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return widget
