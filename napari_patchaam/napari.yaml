name: napari-patchaam
display_name: Patch-AAM
categories: [Annotation, Segmentation, Measurement]
contributions:
  commands:
    - id: napari-patchaam.landmarks
      title: Landmarks
      python_name: napari_patchaam.ui.plugin.entry:LazyLandmarksDock
    - id: napari-patchaam.model
      title: Model
      python_name: napari_patchaam.ui.plugin.entry:LazyModelDock
    - id: napari-patchaam.fit
      title: Fit
      python_name: napari_patchaam.ui.plugin.entry:LazyFitDock
    - id: napari-patchaam.study
      title: Study
      python_name: napari_patchaam.ui.plugin.entry:LazyStudyDock
    - id: napari-patchaam.sample_project
      title: Open the synthetic chests as a project
      python_name: napari_patchaam.ui.plugin.launch:sample_project
    - id: napari-patchaam.sample_layers
      title: Open the synthetic chests as layers
      python_name: napari_patchaam.ui.plugin.sample_layers:sample_layers
    - id: napari-patchaam.read
      title: Read DICOM images and landmark files
      python_name: napari_patchaam.ui.plugin.reader:get_reader
    - id: napari-patchaam.open
      title: Open a folder as a project, or load a model
      python_name: napari_patchaam.ui.plugin.workbench_reader:get_reader
    - id: napari-patchaam.write_points
      title: Write points as landmarks
      python_name: napari_patchaam.ui.plugin.writer:write_points
    - id: napari-patchaam.write_shapes
      title: Write shapes as landmarks
      python_name: napari_patchaam.ui.plugin.writer:write_shapes
  readers:
    - command: napari-patchaam.read
      accepts_directories: false
      filename_patterns:
        ["*.dcm", "*.dicom", "*.ima", "*.csv", "*.tsv", "*.txt", "*.pts", "*.tps", "*.ljson", "*.json", "*.roi", "*.zip",
         "*.fcsv", "*.xml", "*.mat", "*.xlsx", "*.xlsm", "*.xls", "*.ods"]
    # DICOM with no ending, or with digits for one. "*" would make napari ask for a reader for every picture.
    - command: napari-patchaam.read
      accepts_directories: false
      filename_patterns:
        ["[!.]", "[!.][!.]", "[!.][!.][!.]", "[!.][!.][!.][!.]", "[!.][!.][!.][!.][!.]", "[!.][!.][!.][!.][!.][!.]",
         "[!.][!.][!.][!.][!.][!.][!.]", "[!.][!.][!.][!.][!.][!.][!.][!.]", "*[!.][!.][!.][!.][!.][!.][!.][!.][!.]",
         "*.[0-9]", "*.[0-9][0-9]", "*[0-9.][0-9][0-9][0-9]", "*.dic"]
    - command: napari-patchaam.open
      accepts_directories: true
      filename_patterns: ["*.paam"]
  writers:
    - command: napari-patchaam.write_points
      display_name: landmarks
      layer_types: [points]
      filename_extensions: &endings [.csv, .pts, .tps, .ljson, .json, .roi, .zip]
    - command: napari-patchaam.write_shapes
      display_name: landmarks
      layer_types: [shapes]
      filename_extensions: *endings
  widgets:
    - {command: napari-patchaam.landmarks, display_name: Landmarks, tabify: true}
    - {command: napari-patchaam.model, display_name: Model, tabify: true}
    - {command: napari-patchaam.fit, display_name: Fit, tabify: true}
    - {command: napari-patchaam.study, display_name: Study, tabify: true}
  sample_data:
    - {command: napari-patchaam.sample_project, key: project, display_name: Synthetic chests (project)}
    - {command: napari-patchaam.sample_layers, key: layers, display_name: Synthetic chests (layers)}
