# The conda part of ../environment.yml. postBuild installs townlab, once the repository is copied.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu
  - nodejs
  - pip
