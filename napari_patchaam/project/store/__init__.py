"""A project's cases on disk and in memory: opening, editing, undo and saving."""
