site_name: vicinal
site_description: Local PLS calibration for near-infrared and other spectra

# The site opens from a folder and loads nothing from the network.
use_directory_urls: false
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Home: index.md
  - Calibrating:
      - Tutorial: tutorial.md
      - choosing-a-method.md
      - calibrations.md
      - reading-flags.md
      - commands.md
      - files.md
      - images-and-output.md
  - Routine use:
      - maintenance.md
      - quality-control.md
      - exporting.md
      - serving.md
  - Building blocks:
      - preprocessing.md
      - neighbors.md
      - local-models.md
      - global-models.md
      - classification.md
      - selecting-wavelengths.md
      - validating.md
      - plots.md
  - Background:
      - glossary.md
      - methods.md
      - ensemble.md
      - data-screening.md
      - comparing-pcr-cca-pls.md
      - from-other-packages.md
      - benchmarks.md
      - model-file.md
      - architecture.md
  - API reference:
      - api/calibration.md
      - api/quality.md
      - api/local.md
      - api/linear.md
      - api/preprocessing.md
      - api/validation.md
      - api/io.md
      - api/plot.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Related parameters share an entry, and some are described by reference.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters:
              - "!^_"
              # Methods that only the layers above call.
              - "!^(build_index|build_plan|check_settings|compute_mixed_coefficients)$"
              - "!^(convert_from_squared|convert_to_squared|embed_spectra|encode_targets)$"
              - "!^(fit_arrays|max_block_size|predict_grid|predict_with_plan|query_cost)$"
              - "!^(resolve_size|search_block|with_neighborhood|adjust_values|adjust_half_widths)$"
            inherited_members: true
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
