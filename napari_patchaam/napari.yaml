name: napari-patchaam
display_name: Patch-AAM
