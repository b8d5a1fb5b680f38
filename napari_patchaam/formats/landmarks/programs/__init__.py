"""The files of annotation programs, one module for each."""
