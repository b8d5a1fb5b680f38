"""The targets of napari's manifest, and starting the viewer."""
