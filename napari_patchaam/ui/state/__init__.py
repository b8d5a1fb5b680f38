"""What the docks share: the project and the case on show, messages for the user, and running jobs."""
