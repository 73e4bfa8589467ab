site_name: pqdcore
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from another site.
use_directory_urls: false  # The pages then open from a folder too.
hooks: [tools/site_pages.py]
watch: [README.md, CHANGELOG.md, src]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            # The types are in the signatures, and one entry may describe several parameters.
            docstring_options: {warnings: false}
            docstring_section_style: list
            heading_level: 2
            inherited_members: true
            members_order: source
            show_bases: false
            show_root_heading: true
            show_source: false
            filters: ["!^_"]

nav:
  - index.md
  - Guides:
      - guides/faults.md
      - guides/verdict.md
      - guides/classify.md
      - guides/service.md
  - Results:
      - events.md
      - incidents.md
      - location.md
      - measurements.md
      - verdict.md
      - reports.md
  - Input:
      - analysis.md
      - formats.md
      - trends.md
      - assumptions.md
      - python.md
      - streams.md
  - Research:
      - model.md
      - accuracy.md
      - training.md
      - synth.md
      - wavelet-method.md
      - ambiguity-method.md
  - Reference:
      - glossary.md
      - command-line.md
      - api.md
      - api-learn.md
      - api-synth.md
      - api-report.md
  - Development:
      - architecture.md
      - development.md
      - performance.md
      - changelog.md
