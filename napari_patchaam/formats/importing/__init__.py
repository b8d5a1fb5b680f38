"""Which file goes with which image, and which of its points is which landmark."""
