"""Drawing the case on show in napari's canvas."""
