site_name: plant3d
docs_dir: build/manual  # `make docs` fills it
use_directory_urls: false  # so that the site opens from a disk

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: {warn_missing_types: false}
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false

nav:
  - Home: README.md
  - Corn: [docs/field.md, docs/traits.md, docs/completion.md, docs/trials.md]
  - Orchards and wheat: [docs/orchard.md, docs/wheat.md, docs/detection.md]
  - Your files: [docs/own_data.md, docs/files.md, docs/folders.md, docs/limits.md]
  - Programs: [docs/python.md, docs/ops.md, docs/simulator.md, docs/api.md]
  - Training: [docs/training.md, docs/experiments.md, docs/clusters.md, docs/own_network.md]
  - Networks: [docs/networks.md, docs/rivals.md, docs/citrus.md, docs/wheat_networks.md]
  - The papers: [docs/results.md, docs/departures.md]
  - Project: [docs/performance.md, docs/architecture.md, CHANGELOG.md]
