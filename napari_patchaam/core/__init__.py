"""Arrays in, arrays out: no files, no Qt, no napari. Points are (row, column) in pixels."""
