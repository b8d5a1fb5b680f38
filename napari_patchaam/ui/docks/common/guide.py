"""Names the landmark that is asked for or selected, and shows where it lies in an accepted example."""

from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QSizePolicy

from napari_patchaam.formats.landmarks.provenance import State, Status
from napari_patchaam.formats.template import Template
from napari_patchaam.project.store.snapshot import Snapshot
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
        self._searched_for: Any = None
        self._template: Template | None = None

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
            self.name.setText("" if index is None else f"{names[index]} ({index + 1}/{len(names)})")
            self.prompt.setText(tools.current.prompt)
        self.name.setVisible(bool(self.name.text()))
        can_edit = tools.on_default and index is not None
        self.skip.setVisible(target is not None and tools.current.can_skip)
        self.missing.setVisible(can_edit)
        self.unpin.setVisible(can_edit and target is None)
        self.unpin.setEnabled(index is not None and bool(case.states[index] == State.PINNED))

        example = self._usable_example(index) if names else None
        self.crop.show_example(example, index, self.state.topology, case.mirrored)

    def _usable_example(self, index: int | None) -> GuideExample | None:
        project, example = self.state.project, self._example
        assert project is not None
        outdated = example and example.case and project.is_stale(example.case)
        if outdated or self._template is not project.template:
            cancel(self._search)
            example = self._example = self._searched_for = None
            self._template = project.template
        if example and index is not None and np.isnan(example.points[index, 0]):
            example = None
        if example is None or example.case is None:
            query = (None if example else index, project.counts()[Status.ACCEPTED])
            if query != self._searched_for:
                self._searched_for = query
                self._search_for(project.snapshot(), index or 0)
        return example

    def _search_for(self, snapshot: Snapshot, index: int) -> None:
        def found(example: GuideExample | None) -> None:
            if example:
                self._example = example
                self.refresh()

        cancel(self._search)
        # An image that cannot be read is reported when its case is opened.
        self._search = self.jobs.run(
            None, lambda _: find_example(snapshot, index), self.while_open(found), failed=lambda _: None
        )
