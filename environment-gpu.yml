# For an NVIDIA GPU on Linux, where PyPI's torch is the CUDA build:
#   make book ENVIRONMENT=environment-gpu.yml PREFIX=.env-gpu
name: replicate-scale-gpu
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - c-compiler
  - nodejs
  - pip
  - pip:
      - jupyterlab
      - --editable .
