# The programs and the compiled libraries come from conda-forge. pip adds this project and what else it needs.
name: replicate-scale
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch-cpu>=2.6
  - torchvision
  - numpy>=2.2
  - scikit-learn>=1.6
  - scikit-image>=0.25
  - matplotlib-base
  - seaborn-base
  - pandas
  - huggingface_hub>=1
  - safetensors
  - pydantic>=2.8
  - timm>=1
  - pooch>=1.8
  - distributed  # for --scheduler
  - c-compiler  # for the Winograd kernel
  # The book. Jupyter Book 2 reads other files, and downloads its theme.
  - jupyter-book>=1.0,<2
  - papermill
  - jupyterlab
  - ipywidgets
  - nodejs  # checks the mathematics
  # The tests.
  - pytest
  - pytest-xdist
  - hypothesis
  - ruff
  - mypy
  - vlfeat
  - actionlint
  - playwright-python
  - hatchling
  - pip
  - pip:
      - --editable .
