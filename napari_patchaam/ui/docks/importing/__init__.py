"""The dialog that imports landmark files."""
