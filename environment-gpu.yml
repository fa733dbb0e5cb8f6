# For an NVIDIA GPU: make book ENVIRONMENT=environment-gpu.yml PREFIX=.env-gpu
name: replicate-scale-gpu
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch-gpu>=2.6
  - torchvision
  - c-compiler
  - jupyterlab
  - nodejs
  - pip
  - pip:
      - --editable .
