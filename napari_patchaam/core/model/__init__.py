"""What a model is made of: its training, its presets, and a whole fit from search to doubt."""
