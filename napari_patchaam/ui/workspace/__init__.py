"""The state that the docks share, and the workers that change it."""
