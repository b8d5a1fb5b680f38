"""The review window. It is modal, so that no key or button reaches the case that it hides."""

from collections.abc import Callable
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtGui import QHideEvent, QKeyEvent, QKeySequence
from qtpy.QtWidgets import QSizePolicy

from napari_patchaam.formats.landmarks.provenance import Status
from napari_patchaam.project.project import Project
from napari_patchaam.ui.canvas.napari_internals import main_window
from napari_patchaam.ui.controllers.bulk_edits import BulkEditor, CaseSteps
from napari_patchaam.ui.state.listing import shown_summary, status_text
from napari_patchaam.ui.tools.actions import ACTIONS
from napari_patchaam.ui.widgets.basics import (
    ACCEPT_STYLE,
    Panel,
    StatusPanel,
    action_button,
    button,
    fill,
    focus_image,
    row,
    text_label,
)
from napari_patchaam.ui.widgets.forms import ComboBox
from napari_patchaam.ui.workspace import Workspace

from .crops import Framing
from .grid import Tile, TileGrid
from .pages import Pages

_PAGE_SIZES = (6, 12, 24, 48)
_HINT = "Click a bad fit to correct it, or untick it. H hides the marks, and Esc leaves."


class ReviewWindow(Panel):
    @classmethod
    def of(cls, workspace: Workspace) -> ReviewWindow:
        return main_window(workspace.viewer).findChild(cls) or cls(workspace)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._main = main_window(workspace.viewer)
        self.setParent(self._main, Qt.WindowType.Dialog)
        self.setWindowModality(Qt.WindowModality.ApplicationModal)
        self.setWindowTitle("Review")
        self.pages: Pages | None = None
        self._opened: str | None = None
        """The marking that was clicked, until the user is back."""
        self._marks_hidden = False
        self._bulk = BulkEditor(self.state, self.messages, self.jobs, self)

        self.subject = ComboBox(self._sort)
        self.subject.setToolTip("Whole fits, or one landmark close up")
        self.page_size = ComboBox(self._set_page_size, ((f"{size} a page", size) for size in _PAGE_SIZES))
        self.page_size.value = 12
        for choice in (self.subject, self.page_size):
            choice.setMinimumContentsLength(16 if choice is self.subject else 8)
            choice.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.fit_all = action_button(workspace, "fit all", "")
        self.position = text_label()
        self.position.setWordWrap(False)
        self.previous = button("◀", partial(self._turn, -1), "Previous page (B)")
        self.next = button("▶", partial(self._turn, 1), "Next page (N)")
        self.accept = button("", self._accept)
        self.accept.setStyleSheet(ACCEPT_STYLE)
        self.grid = TileGrid()
        hint = text_label(_HINT)
        hint.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        head = row(self.subject, self.page_size, self.fit_all, hint, self.previous, self.position, self.next)
        fill(self, head, self.grid, row(StatusPanel(workspace), self.accept), margin=6)

        self.grid.resized.connect(self._on_change)
        self.grid.opened.connect(self._open)
        self.grid.toggled.connect(self._toggle)
        self.state.project_opened.connect(self._forget)
        self.state.review_requested.connect(self.review)
        self.state.case_accepted.connect(self._come_back)
        workspace.fitting.all_fitted.connect(self._on_all_fitted)

    def review(self) -> None:
        """Where the user left off to correct a case, or else from the worst."""
        project = self.state.project
        assert project is not None
        if self._opened is None or not project.is_listed(self._opened):
            self._forget()
            self.pages = Pages(self.workspace, project, self.page_size.value)
            self.pages.changed.connect(self._on_change)
            self.subject.offer([("Whole fit", None), *((name, name) for name in project.template.landmarks)])
            self._sort()
        self._opened, self._marks_hidden = None, False
        self.setGeometry(self._main.geometry())
        self.show()
        self.activateWindow()

    def refresh(self) -> None:
        project, pages = self.state.project, self.pages
        if project is None or pages is None:
            return
        self.grid.arrange(min(pages.size, len(pages.ranking.ids)) or 1, pages.ranking.aspect)
        pages.draw(Framing(self._landmark(project), self.grid.picture_size, self.devicePixelRatioF()))
        note = "" if pages.is_ranking else "No case in the list has landmarks yet."
        self.grid.show_tiles([self._tile(project, pages, id) for id in pages.ids()], note)
        self.position.setText(f"Page {min(pages.number + 1, pages.count)} of {pages.count}")
        self.previous.setEnabled(pages.number > 0)
        self.next.setEnabled(pages.number + 1 < pages.count)
        self.fit_all.setText(f"Fit all ({pages.unmarked} have no fit)")
        self.fit_all.setVisible(bool(pages.unmarked and project.can_fit))
        count = len(pages.ticked())
        extent = "" if self.subject.value is None else ", with all their landmarks"
        self.accept.setText(f"Accept the {count} ticked{extent} (Enter)")
        drawn = all(map(pages.crop, pages.ids()))
        self.accept.setEnabled(bool(count and drawn and not self._marks_hidden))

    def hideEvent(self, event: QHideEvent | None) -> None:
        if self.pages:
            self.pages.stop()
        focus_image(self.workspace)

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        """The viewer's own keys, for what is like their action here."""
        assert event is not None
        slots: dict[str, Callable[[], object]] = {
            "accept": self.accept.click,
            "next": self.next.click,
            "previous": self.previous.click,
            "hide": self._toggle_marks,
            "cancel": self.close,
            "review": self.close,
            **{name: partial(self.workspace.actions.trigger, ACTIONS[name]) for name in ("undo", "redo", "fit all")},
        }
        pressed = _key_name(event)
        for name, slot in slots.items():
            action = ACTIONS[name]
            if pressed in action.keys and (action.repeats or not event.isAutoRepeat()):
                slot()

    def _landmark(self, project: Project) -> int | None:
        names = project.template.landmarks
        return names.index(self.subject.value) if self.subject.value in names else None

    def _tile(self, project: Project, pages: Pages, id: str) -> Tile:
        summary, crop = shown_summary(project, id), pages.crop(id)
        error = project.expected_error(summary) if crop else ""  # By then the image's header is quick to read.
        remark = error if error and summary.status is Status.PREDICTED else status_text(summary)
        picture = None if crop is None else crop.bare if self._marks_hidden else crop.marked
        ticked = id not in pages.unticked if pages.can_accept(id) else None
        return Tile(project.title(id), remark, picture, ticked, pages.warning(id))

    def _forget(self) -> None:
        self.hide()
        self.pages = self._opened = None

    def _sort(self) -> None:
        if self.pages and self.state.project:
            self.pages.sort(self._landmark(self.state.project))
            self.grid.setFocus()
            self._on_change()

    def _on_all_fitted(self) -> None:
        if self.isVisible():
            self._sort()

    def _set_page_size(self) -> None:
        if pages := self.pages:
            pages.number = pages.number * pages.size // self.page_size.value
            pages.size = self.page_size.value
            self.grid.setFocus()
            self.refresh()

    def _turn(self, by: int) -> None:
        if self.pages and 0 <= self.pages.number + by < self.pages.count:
            self.pages.number += by
            self._on_change()

    def _toggle_marks(self) -> None:
        self._marks_hidden = not self._marks_hidden
        self.refresh()

    def _toggle(self, place: int) -> None:
        if self.pages:
            self.pages.unticked ^= {self.pages.ids()[place]}
            self.refresh()

    def _open(self, place: int) -> None:
        if self.pages and self.state.project:
            id = self._opened = self.pages.ids()[place]
            self.pages.unticked.add(id)  # It looked wrong, and may be left as it is.
            self.hide()
            self.workspace.browser.show(id, select=self._landmark(self.state.project))
            self.messages.say("Enter accepts it and goes back to the grid. V goes back without accepting.")

    def _come_back(self, id: str) -> None:
        if id == self._opened:
            self.review()

    def _accept(self) -> None:
        project, pages = self.state.project, self.pages
        assert project is not None and pages is not None
        ids = pages.ticked()
        accepted: list[str] = []

        def steps() -> CaseSteps:
            with project.step("Accept"):
                for id in ids:
                    if pages.can_accept(id):  # A fit may have arrived since.
                        project.accept(id)
                        accepted.append(id)
                    yield

        def ended() -> None:
            left = len(project.ids) - project.counts()[Status.ACCEPTED]
            self.messages.say(f"Accepted {len(accepted)}; Ctrl+Z takes that back. Not yet accepted: {left}.")
            if accepted == ids:
                self._turn(1)

        self._bulk.run("Accepting", len(ids), steps(), ended)


def _key_name(event: QKeyEvent) -> str:
    """As napari spells it."""
    name = QKeySequence(event.keyCombination()).toString().replace("Num+", "")
    return {"Return": "Enter", "Esc": "Escape", "PgDown": "PageDown", "PgUp": "PageUp"}.get(name, name)
