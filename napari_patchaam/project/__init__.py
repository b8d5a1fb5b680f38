"""Models, cases, history, saving and batch runs: no Qt, no napari."""
