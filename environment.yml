name: qsvm-qgis
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - qgis=3.44
  - libgdal-hdf5
  - libgdal-jp2openjpeg
  - libgdal-netcdf
  - distributed
  - matplotlib-base
  - scikit-learn
  - pip
