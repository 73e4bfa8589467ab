site_name: pqdcore
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from another site.
use_directory_urls: false  # The pages then open from a folder too.
extra_css: [site.css]
markdown_extensions: [attr_list]  # It gives each entry of the reference its full name as an anchor.
hooks: [tools/site_pages.py]
watch: [README.md, CHANGELOG.md]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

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
      - api-types.md
  - Development:
      - architecture.md
      - development.md
      - performance.md
      - changelog.md
