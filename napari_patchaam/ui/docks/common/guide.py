"""Names the landmark that is asked for or selected, and shows where it lies in an accepted example."""

from html import escape
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.formats.storage.project_file import Seat
from napari_patchaam.formats.template import Template, described
from napari_patchaam.project.project import Project
from napari_patchaam.project.store.case import Case
from napari_patchaam.ui.state.jobs import Job, cancel
from napari_patchaam.ui.widgets.basics import Panel, action_button, column, fill, row, text_label
from napari_patchaam.ui.workspace import Workspace

from .example import ExampleCrop, GuideExample, find_example


class GuidePanel(Panel):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.crop = ExampleCrop()
        self.name, self.prompt = text_label(), text_label()
        self.name.setStyleSheet("font-weight: bold;")
        self.prompt.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.prompt.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.skip = action_button(workspace, "skip", "Skip")
        self.missing = action_button(workspace, "missing", "Missing")
        self.unpin = action_button(workspace, "unpin", "Unpin")
        fill(self, row(self.crop, column(self.name, self.prompt, row(self.skip, self.unpin, self.missing))))
        self.setFixedHeight(self.crop.height())
        self._example: GuideExample | None = None
        self._search: Job | None = None
        workspace.state.listing_changed.connect(self._on_listing)
        self._searched_for: Any = None
        self._template: Template | None = None
        self._seat: Seat | None = None

    def refresh(self) -> None:
        project, case, tools = self.state.project, self.state.case, self.workspace.tools
        if project is None or case is None:
            return
        names, target = project.template.landmarks, tools.current.target
        index = tools.active_landmark
        if not names:
            self.name.setText("No landmarks yet")
            self.prompt.setText(
                "Draw them on this image with Add contour and Add points, in the Landmarks dock. "
                "Its Template button has ready-made ones."
            )
        else:
            note = None if index is None else described(project.template).note_on(names[index])
            about = ". ".join(filter(None, [", ".join(note.also), note.definition])) if note else ""
            self.name.setText("" if index is None else f"{names[index]} ({index + 1}/{len(names)})")
            self.prompt.setText(about if about and target is not None else tools.current.prompt)
            self.setToolTip(f"<p>{escape(about)}</p>" if about else "")
        self.name.setVisible(bool(self.name.text()))
        can_edit = tools.on_default and index is not None
        self.skip.setVisible(target is not None and tools.current.can_skip)
        self.missing.setVisible(can_edit)
        self.unpin.setVisible(can_edit and target is None)
        self.unpin.setEnabled(index is not None and bool(case.states[index] == State.PINNED))

        example = self._usable_example(index) if names else None
        self.crop.show_example(example, index, self.state.topology, case.mirrored)

    def _on_listing(self) -> None:
        """At once, as the next round's first image may take a while."""
        if self.state.project and self.state.project.seat != self._seat:
            self.crop.show_example(None, None, self.state.topology, False)

    def _usable_example(self, index: int | None) -> GuideExample | None:
        project, example = self.state.project, self._example
        assert project is not None
        outdated = example and example.case and (project.is_stale(example.case) or self._gives_away(example.case))
        if outdated or self._template is not project.template or self._seat != project.seat:
            cancel(self._search)
            example = self._example = self._searched_for = None
            self._template, self._seat = project.template, project.seat
        if example and index is not None and np.isnan(example.points[index, 0]):
            example = None
        if example is None or example.case is None:
            # Where all that others have marked is this image, the next one can have it as its example.
            withheld = self._image_on_show() if project.seat.observer and example is None else None
            query = (None if example else index, project.counts()[Status.ACCEPTED], withheld)
            if query != self._searched_for:
                self._searched_for = query
                self._search_for(project, index or 0)
        return example

    def _image_on_show(self) -> str:
        project, case = self.state.project, self.state.case
        assert project is not None and case is not None
        return project.summary(case.id).case

    def _gives_away(self, example: Case) -> bool:
        """Whether it is somebody else's marking of the image on show."""
        project = self.state.project
        assert project is not None
        return example.seat != project.seat and project.summary(example.id).case == self._image_on_show()

    def _search_for(self, project: Project, index: int) -> None:
        snapshot, seat = project.snapshot(), project.seat
        withheld = {project.summary(id).case for id in project.ids} if project.blind else {self._image_on_show()}

        def found(example: GuideExample | None) -> None:
            if example:
                self._example = example
                self.refresh()

        cancel(self._search)
        # An image that cannot be read is reported when its case is opened.
        self._search = self.jobs.run(
            None, lambda _: find_example(snapshot, index, seat, withheld), self.while_open(found), failed=lambda _: None
        )
