"""One module per file format. Only here do points appear as x and y."""
