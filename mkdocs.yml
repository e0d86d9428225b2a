site_name: viqar-eval
# `make docs` links the pages into this folder, laid out as in the repository, so their links work in both places.
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false  # So that the site also opens from disk.
exclude_docs: __pycache__/

theme:
  name: mkdocs
  highlightjs: false  # It would be loaded from another host.
  navigation_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

# The catalogue links to each metric's page.
not_in_nav: |
  /metrics/*/
  /examples/

nav:
  - Home: README.md
  - Guides:
      - docs/guides/served-model.md
      - docs/guides/paper-table.md
      - docs/guides/ci.md
      - docs/guides/training.md
      - docs/guides/pycocoevalcap.md
      - docs/guides/judge.md
  - Scoring:
      - docs/inputs.md
      - docs/replies.md
      - docs/scoring.md
      - metrics/README.md
      - docs/vcr-classify.md
      - docs/tokenisation.md
      - docs/language-models.md
      - docs/assets.md
      - docs/store.md
  - Results:
      - docs/table.md
      - docs/comparing.md
      - docs/gates.md
      - docs/report.md
      - docs/study.md
      - docs/correlate.md
  - Models:
      - docs/model.md
      - docs/reproduce.md
      - docs/explain.md
  - Python:
      - docs/python.md
      - docs/api.md
  - Project:
      - docs/performance.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
