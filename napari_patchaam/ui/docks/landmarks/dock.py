"""The Landmarks dock: draw and edit the template, and place its landmarks by hand."""

import napari
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QFileDialog, QMenu

from napari_patchaam.formats.template import Template, starter_templates
from napari_patchaam.project.project import Project
from napari_patchaam.ui.docks.common.dock import CaseDock
from napari_patchaam.ui.docks.common.templates import use_template
from napari_patchaam.ui.tools.drawing import AddContourTool, AddPointsTool
from napari_patchaam.ui.widgets.basics import button, focus_image, menu_button, row
from napari_patchaam.ui.workspace import Workspace

from .drawing_panel import DrawingPanel
from .landmark_list import LandmarkList

_FILES = "Templates (*.json)"
_OBJECTS = {"one": "One", "pair": "A pair: right and left", "many": "Many"}


class LandmarksDock(CaseDock):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        workspace = Workspace.of(napari_viewer)
        drawing, landmarks, menu = DrawingPanel(workspace), LandmarkList(workspace), QMenu()
        add_contour = button("Add contour", lambda: self._draw(AddContourTool), "Draw an open or closed contour")
        add_points = button("Add points", lambda: self._draw(AddPointsTool), "Add landmarks that lie on no contour")
        template_button = menu_button("Template", menu, "Use a ready-made template, or save this one")
        super().__init__(workspace, drawing, row(add_contour, add_points, template_button), landmarks)
        self.drawing, self.landmarks, self.add_contour, self.add_points = drawing, landmarks, add_contour, add_points
        self.menu = menu
        for title, template in starter_templates().items():
            menu.addAction(f"Use: {title}", lambda template=template: self._use(template))
        menu.addSeparator()
        self.objects_menu = QMenu("Objects in an image", menu)
        self._kinds = {kind: QAction(title, menu) for kind, title in _OBJECTS.items()}
        for kind, action in self._kinds.items():
            action.setCheckable(True)
            action.triggered.connect(lambda *_, kind=kind: self._set_objects(kind))
            self.objects_menu.addAction(action)
        self.objects_menu.aboutToShow.connect(self._tick_objects)
        menu.addMenu(self.objects_menu)
        menu.addSeparator()
        menu.addAction("Load from a file…", self._load)
        menu.addAction("Save as…", self._save)

    def starts_here(self, project: Project) -> bool:
        return not (project.model or project.accepted_ids())

    def refresh(self) -> None:
        super().refresh()
        drawing = isinstance(self.workspace.tools.current, AddContourTool | AddPointsTool)
        if self.drawing.isVisible() and not drawing:
            focus_image(self.workspace)
        self.guide.setVisible(not drawing)
        self.drawing.setVisible(drawing)

    def _draw(self, tool: type[AddContourTool | AddPointsTool]) -> None:
        with self.messages.reporting():
            self.state.editing()
            self.workspace.tools.current.leave()
            self.workspace.canvas.set_overlay_visible(True)
            self.workspace.tools.use(tool(self.state))

    def _use(self, template: Template) -> None:
        use_template(self.workspace, self, template)

    def _tick_objects(self) -> None:
        if project := self.state.project:
            for kind, action in self._kinds.items():
                action.setChecked(kind == project.template.objects_per_image)

    def _set_objects(self, kind: str) -> None:
        if project := self.state.project:
            with self.messages.reporting():
                self.state.case_closing.emit()
                template = project.template.keeping_valid_measurements(objects_per_image=kind)
                dropped = len(project.template.measurements) - len(template.measurements)
                project.set_template(template)
                if dropped:
                    self.messages.say(f"Measurements of both sides are removed ({dropped}). Undo brings them back.")

    def _load(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load a template", "", _FILES)[0]:
            with self.messages.reporting():
                self._use(Template.load(path))

    def _save(self) -> None:
        path, _ = QFileDialog.getSaveFileName(self, "Save the template", "template.json", _FILES)
        if path and self.state.project:
            with self.messages.reporting():
                self.state.project.template.save(path)
                self.messages.say(f"Saved {path}.")
