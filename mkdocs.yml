site_name: tfrio
site_description: TFRecord files without TensorFlow
site_dir: build/site
strict: true
use_directory_urls: false  # so that links also work when the site is opened from a folder

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # The theme would fetch its fonts from Google.
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.sections, search.highlight, toc.follow]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

extra_css: [style.css]

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search:
      # Dots and brackets divide words, so that "padded_batch" finds tfrio.Dataset.padded_batch.
      separator: '[\s\-.,:()\[\]"`/=]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - tutorial.md
  - Recipes:
      - recipes/images.md
      - recipes/detection.md
      - recipes/click-logs.md
      - recipes/language-models.md
      - recipes/robots.md
      - recipes/audio.md
      - recipes/earth-engine.md
      - recipes/from-tensorflow.md
  - Topics:
      - guide.md
      - writing.md
      - images.md
      - jit.md
      - parts.md
      - tfds.md
      - distributed.md
      - frameworks.md
      - storage.md
      - cli.md
      - migration.md
      - compat-names.md
      - departures.md
      - guarantees.md
  - Reference:
      - reference/index.md
      - reference/reading.md
      - reference/dataset.md
      - reference/features.md
      - reference/writing.md
      - reference/ops.md
      - reference/frameworks.md
      - reference/errors.md
  - performance.md
  - architecture.md
