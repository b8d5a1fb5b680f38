"""Reading images and their pixel size, and drawing pictures of fits."""
