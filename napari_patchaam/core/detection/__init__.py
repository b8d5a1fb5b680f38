"""Finding the object in an image: whole-object filters, and the hypotheses that they start."""
