"""Switching local contrast on and off. While it is on, images are enhanced as they are read."""

from napari_patchaam.ui.state.display_image import DisplayImage
from napari_patchaam.ui.state.jobs import Jobs
from napari_patchaam.ui.state.view_state import ViewState


class Enhancer:
    def __init__(self, state: ViewState, jobs: Jobs) -> None:
        self._state, self._jobs = state, jobs
        self._under_way: set[DisplayImage] = set()
        state.case_opened.connect(self._catch_up)

    def toggle(self) -> None:
        self._state.enhanced = not self._state.enhanced
        self._catch_up()
        self._state.refresh()

    def _catch_up(self) -> None:
        """With the images that were read before it was switched on."""
        state = self._state
        for loaded in (state.shown, state.prefetched) if state.enhanced else ():
            display = loaded.display if loaded else None
            if display and display.enhanced is None and display not in self._under_way:
                self._enhance(display)

    def _enhance(self, display: DisplayImage) -> None:
        self._under_way.add(display)
        self._jobs.run(
            None, lambda _: display.enhance(), self._state.refresh, ended=lambda: self._under_way.remove(display)
        )
