# What dvc.yaml needs to know about this repository.

# The launcher runs the code that lies beside it, also in an experiment's temporary copy. An
# activated environment comes first; DVC_ROOT is the main checkout. tcsh and fish read this too.
objdims: /usr/bin/env PATH="$PATH":"$DVC_ROOT"/.venv/bin python src/launch.py
code: src

# Modules of src/objdims/datasets, and the folder that each lays out. Each is fetched for the study
# of its name, so if you remove that from params.yaml, remove it here too.
datasets:
  walbrin2024: data/walbrin2024
  objects92: data/images/objects92
  v4: data/v4
