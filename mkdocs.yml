site_name: pymc_nbinla
site_description: Negative binomial models for PyMC, written as pyINLA dicts and fitted by nested Laplace or NUTS
theme: readthedocs

nav:
  - Quick start: index.md
  - From INLA:
      - Coming from pyINLA or R-INLA: from-inla.md
      - Differences: differences.md
  - Models:
      - Model, options and data: model.md
      - Likelihoods: likelihoods.md
      - Latent terms: terms.md
      - Graphs: graphs.md
      - Priors: priors.md
  - Fitting:
      - Choosing and checking an engine: engines.md
      - PyMC and NUTS: pymc.md
      - Many fits: many.md
      - Performance: performance.md
  - Using a fit:
      - Prediction: prediction.md
      - Plots: plots.md
      - Saving and loading: saving.md
  - Reference:
      - API: api.md

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Types are in the signatures, and not every parameter needs a description.
            docstring_options: {warnings: false}
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
