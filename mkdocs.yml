site_name: tenfold
site_description: Which classifier to use, how good it will really be, and a file that predicts.
strict: true
use_directory_urls: false
hooks: [docs/generate.py]
exclude_docs: |
  *.py
  __pycache__/
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the reader's own, so that no page calls another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The same anchors as a code host makes, so that one link serves the site and a clone.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

nav:
  - Start:
      - What it is: index.md
      - Tutorial: walkthrough.md
      - Glossary: glossary.md
  - Guides:
      - In a browser: guides/app.md
      - Your own file: guides/own-file.md
      - Filling in a sheet: guides/fill.md
      - Costs and thresholds: guides/costs.md
      - Groups, time and a test set: guides/validation.md
      - Related tables: guides/related.md
      - Choosing models: guides/models.md
      - Labels and hierarchies: guides/labels.md
      - Significance: guides/significance.md
      - Other tools' predictions: guides/evaluate.md
      - Large tables: guides/large-tables.md
      - Deploying: guides/deploy.md
      - Exporting: guides/export.md
      - Checking a live model: guides/check.md
      - A credit scorecard: guides/credit.md
      - A clinical model: guides/clinical.md
      - The Bayes error: guides/theory.md
  - Reference:
      - Commands: commands.md
      - Python: python.md
      - Learners: learners.md
      - Metrics: metrics.md
      - JSON: json.md
      - Files and columns: files.md
      - Warnings: findings.md
      - The report: report.md
      - Privacy: privacy.md
      - Stored files: storage.md
      - The model format: model-file.md
      - The equation: equation.md
  - Background:
      - Methods: methods.md
      - Benchmarks: benchmarks.md
      - Bibliography: bibliography.md
  - Project:
      - Changelog: changelog.md
      - Contributing: contributing.md
      - Architecture: architecture.md
