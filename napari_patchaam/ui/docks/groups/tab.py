"""The Groups tab's two panels, in one scrolling page."""

from qtpy.QtWidgets import QWidget

from napari_patchaam.ui.state.jobs import single_shot_timer
from napari_patchaam.ui.widgets.basics import fill
from napari_patchaam.ui.widgets.forms import scrolling
from napari_patchaam.ui.workspace import Workspace

from .comparison_panel import ComparisonPanel
from .facts_panel import FactsPanel


class GroupsTab(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.facts, self.comparison = FactsPanel(workspace), ComparisonPanel(workspace)
        self.page = scrolling(self.facts, self.comparison)
        fill(self, self.page)
        # Later, when the page has grown to hold the plot.
        self._scroll_timer = single_shot_timer(self, 30, self._scroll_to_comparison)
        self.comparison.compared.connect(self._scroll_timer.start)

    def _scroll_to_comparison(self) -> None:
        if bar := self.page.verticalScrollBar():
            bar.setValue(self.comparison.y())
