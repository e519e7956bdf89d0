# What `dvc repro` runs. To add a study or a network, or to change a setting, edit params.yaml.
#
# A stage that runs again does only what is new: features, statistics and figures are cached under
# their inputs, settings and code.

# How this repository starts objdims, where that code lies, and which published data it fetches.
vars:
  - objdims.yaml

stages:
  # Download a published data set, check it against its pins, and lay it out as ordinary inputs.
  fetch:
    foreach: ${datasets}
    do:
      cmd: ${objdims} fetch ${key}
      deps:
        - data/pins.csv
        - ${code}
      params:
        - studies.${key}.networks
      outs:
        - data/raw/${key}:
            persist: true # Nothing is downloaded twice.
        - ${item}

  # Read and check a study's images, ratings and RDMs. Then run the networks: extract their
  # features, and fine-tune them if the study asks for it.
  prepare:
    foreach: ${studies}
    do:
      cmd: ${objdims} prepare ${key}
      deps:
        # DVC cannot take a list of files from params.yaml, so it watches all of data/. If a study
        # reads a file elsewhere, this stage adds that file to the list.
        - data
        - ${code}
      params:
        - studies.${key}
        - precision
        - finetuning
        - n_folds
        - seed
      outs:
        - prepared/${key}:
            persist: true # Features that still hold are kept.

  # Predict the ratings from each network, compare networks with brains and with each other, draw
  # the figures and write the report.
  analyse:
    foreach: ${studies}
    do:
      cmd: ${objdims} analyse ${key}
      deps:
        - prepared/${key}
        - ${code}
      params:
        - studies.${key}
        - k
        - k_grid
        - n_components
        - n_permutations
        - stop_early
        - n_bootstrap
        - n_folds
        - n_repeats
        - seed
        - measures
        - network_distance
        - z_score_units
        - finetuning
        - precision
      outs:
        - metrics/${key} # report.html, every table, and the read-outs.
        - plots/${key} # Every figure, as PNG and PDF.
        - tables/${key}: # Copies of the small tables, for git to show what a change did.
            cache: false
      metrics:
        - metrics/${key}.json: # For `dvc metrics show` and `dvc exp show`.
            cache: false
      plots:
        - plots/${key}.csv: # For `dvc plots show`.
            cache: false
            template: plots/curves.vl.json
            title: "${key}: mean R² of the paper's read-out"
            x: k
            y: r2

  # Log the results to MLflow. This stands apart because stages that were pulled do not run. Its
  # receipt is in neither git nor DVC, so it also runs in a fresh clone.
  track:
    cmd: ${objdims} track
    deps:
      - metrics
      - plots
    outs:
      - .objdims/tracked.txt:
          cache: false
