"""The user's own napari layers, as training cases and as results."""
