# From the repository's root: conda env create -f environment.yml
name: townlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch-cpu # PyPI's Linux build brings several GB of CUDA
  - nodejs # for `townlab offline`
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[course,osm]
