"""The Study dock: from landmarks to the tables and figures of a paper."""
