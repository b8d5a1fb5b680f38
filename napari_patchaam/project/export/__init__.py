"""Tables, masks and pictures of a project, and conversion between landmark formats."""
