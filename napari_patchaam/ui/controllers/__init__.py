"""Opening a project, going through its cases, training and fitting, with the slow parts in workers."""
