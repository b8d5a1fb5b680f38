"""The program's own versioned files: projects, models and journals."""
