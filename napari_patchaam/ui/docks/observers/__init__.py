"""The Observers tab of the Fit dock, and its dialogs."""
