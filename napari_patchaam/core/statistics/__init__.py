"""The geometry of measurements, and the statistics of shapes."""
