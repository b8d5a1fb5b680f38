"""The ways to a project."""

from pathlib import Path

from napari.layers import Image as ImageLayer
from qtpy.QtWidgets import QFileDialog, QSizePolicy, QWidget

from napari_patchaam.formats.images.reading import is_image
from napari_patchaam.project.samples import copy_samples
from napari_patchaam.project.store.home import project_folder_of
from napari_patchaam.ui.state.preferences import preferences
from napari_patchaam.ui.widgets.basics import ACCEPT_STYLE, Panel, button, fill, show_text, text_label
from napari_patchaam.ui.workspace import Workspace


def last_folder() -> Path | None:
    folder = preferences().value("folder")
    return Path(folder) if folder else None


def choose_folder(workspace: Workspace, parent: QWidget) -> None:
    if folder := QFileDialog.getExistingDirectory(parent, "Open a folder of images", str(last_folder() or "")):
        open_folder(workspace, Path(folder))


def open_folder(workspace: Workspace, folder: Path, image: Path | None = None) -> None:
    preferences().setValue("folder", str(folder))
    workspace.opener.open(folder, image)


def open_samples(workspace: Workspace, anatomy: str = "chest") -> None:
    workspace.jobs.run("Copying the sample images", lambda _: copy_samples(anatomy=anatomy), workspace.opener.open)


class WelcomePanel(Panel):
    """What a dock shows while no project is open."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.open = button("Open a folder of images…", lambda: choose_folder(workspace, self))
        self.reopen = button("", lambda: workspace.opener.open(last_folder() or ""))
        self.mark_open = button("", self._mark_open, "Its folder opens as a project, at this image")
        self.mark_open.setStyleSheet(ACCEPT_STYLE)
        for named in (self.reopen, self.mark_open):
            named.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.hint = text_label()
        self.samples = button("Try the sample chests", lambda: open_samples(workspace), "Synthetic chest radiographs")
        self.spines = button("Try the sample spines", lambda: open_samples(workspace, "spine"), "A scoliosis study")
        text = text_label(
            "Mark one image and accept it. The model then proposes each of the others: drag what is wrong, "
            "and accept. It learns as you go.\n\nEvery change is saved at once, and your images are never changed.\n"
        )
        fill(self, text, self.mark_open, self.open, self.reopen, self.samples, self.spines, self.hint)
        self.layout().addStretch()  # type: ignore[union-attr]
        layers = workspace.viewer.layers
        for event in (layers.events.inserted, layers.events.removed, layers.selection.events.active):
            event.connect(self.state.refresh)

    def refresh(self) -> None:
        folder = last_folder()
        self.reopen.setVisible(folder is not None)
        if folder:
            self.reopen.setText(f"Carry on with {folder.name}".replace("&", "&&"))
        source = self._open_source()
        self.mark_open.setVisible(source is not None)
        if source:
            self.mark_open.setText(f"Mark {source.name}".replace("&", "&&"))
        in_memory = bool(self._images()) and source is None
        show_text(self.hint, "To work on the layers that are open, use the Model dock." * in_memory)

    def _images(self) -> list[ImageLayer]:
        """The user's own: the selected ones, and then from the top."""
        layers, canvas = self.workspace.viewer.layers, self.workspace.canvas
        images = [layer for layer in reversed(layers) if isinstance(layer, ImageLayer) and not canvas.owns(layer)]
        return sorted(images, key=lambda layer: layer not in layers.selection)

    def _open_source(self) -> Path | None:
        """The file, or the folder, of an image that is open in napari."""
        paths = (Path(layer.source.path).resolve() for layer in self._images() if layer.source.path)
        return next((path for path in paths if is_image(path) or (path.is_dir() and path.suffix != ".zarr")), None)

    def _mark_open(self) -> None:
        if source := self._open_source():
            folder = source if source.is_dir() else project_folder_of(source)
            open_folder(self.workspace, folder, source)
