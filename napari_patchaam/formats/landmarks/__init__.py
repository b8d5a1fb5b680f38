"""One module for each landmark format, and the records that they all read into and write from."""
