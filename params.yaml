# docs/settings.md explains every key. Try one with `dvc exp run -S k=20`.
k: 10
k_grid: [1, 5, 10, 20, 30, 40, 50]
n_components: 100
n_permutations: 5000
stop_early: true
n_bootstrap: 2000
n_folds: 10
n_repeats: 3
seed: 0
measures: [spearman]
network_distance: correlation
z_score_units: false
finetuning:
  epochs: 3
  batch_size: 32
  learning_rate: 1e-5
  folds: null
precision: float32
device: auto
scheduler: null

# Add a study or a network here, keep its files under data/, and run `dvc repro`.
studies:
  walbrin2024:
    # The paper's others: in1k-resnext101, in1k-vgg16, in1k-alexnet, ecoset-vgg16, ecoset-alexnet
    networks: [clip-vit, in21k-vit, names]
    definitions:
      names: {model: "text:open_clip:ViT-B-32/openai"} # It reads "a photo of a NAME."
    combine: [clip-vit+names]
    set_name: tools800
    features: data/walbrin2024/features/tools800/{network}
    ratings: data/walbrin2024/dimensions.csv
    objects: data/walbrin2024/objects.csv
    families: {vision: V*, manipulation: M*, function: F*}
    descriptions: # After Figure 1 of Walbrin et al.
      V1: metal or other materials
      V2: elongated or round
      V3: size
      V4: properties of the material
      V5: sharp, tapering or pointed
      M1: power or precision grip
      M2: dexterity or force
      M3: hand or finger movements
      M4: pressing or squeezing
      M5: rotation
      M6: fine or coarse movements
      F1: cooking or sports
      F2: kitchen or office
      F3: cleaning or construction
      F4: studying or household chores
    training: [frozen, head]
    test_sets:
      things630:
        networks: [clip-vit, names]
        features: data/walbrin2024/features/things630/{network}
      unseen200:
        networks: [clip-vit, names]
        features: data/walbrin2024/features/unseen200/{network}
        ratings: data/walbrin2024/proxy.csv

  objects92:
    networks: [resnet50, mobilenetv2, clip-b16, in21k-b16]
    set_name: objects92
    images: data/images/objects92
    similarity: data/raw/objects92/judgements.mat
    n_dimensions: 5
    rdms: [data/raw/objects92/brain.mat]
    model_rdms: [data/raw/objects92/models.mat]
    partial: [animacy]
    rdm_order: data/raw/objects92/order.txt
    descriptions:
      hIT: human inferior temporal cortex, a brain region that recognises objects, measured with fMRI
      simJudge: people's judgements of how similar the images are
      animacy: the hypothesis that only being animate or inanimate matters
      FaceBodyManmadeNatobj: the hypothesis of four kinds, which are faces, bodies, artificial and natural objects
      monkeyIT: neurons in the inferior temporal cortex of monkeys
      EVA: early visual areas of the human brain
      HMAX: a classic model of the visual pathway
      V1: a model of primary visual cortex
      Silhouette: the objects' filled outlines
      RADON: the images' Radon transform, a low-level description
    training: []

  v4:
    networks: [resnet50, gabor]
    definitions:
      resnet50: {model: "timm:resnet50.tv_in1k", layers: [layer2, layer3]}
    set_name: v4
    images: data/raw/v4/images.zip
    responses: data/raw/v4/V4.npy
    axes: [target, observation, repeat]
    conditions: data/v4/conditions.csv
    descriptions: {V4: an area of the macaque's visual cortex}
    training: []

  # These two need images that you bring (docs/data.md). To switch one on, remove its # signs.
  # It then runs on each folder of data/images that `run_on` names.

  # walbrin_pixels:
  #   run_on: [tools800]
  #   networks: [clip-vit]
  #   definitions: {}
  #   ratings: data/walbrin2024/dimensions.csv
  #   test_sets: {}

  # lee2021:
  #   run_on: [tools800]
  #   networks: [alexnet, googlenet, resnet18, resnet50, resnet101, vgg16, vgg19, inceptionv3, mobilenetv2]
  #   definitions: {}
  #   training: [frozen, head, full]
