"""The largest input that is accepted; docs/formats.md states these."""

MAX_PIXELS = 200_000_000
MAX_FRAMES = 20_000
MAX_ELONGATION = 50
"""The longer side over the shorter, of a pixel and of an image that is fitted. The search's maps grow with it."""
MAX_LANDMARKS = 5_000
MAX_COVARIATES = 200
MAX_MODEL_BYTES = 4 * 2**30
MAX_TEXT_BYTES = 512 * 2**20
