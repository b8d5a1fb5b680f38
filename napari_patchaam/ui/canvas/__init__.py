"""Drawing a case in napari's canvas, and reading the mouse there."""
