# Change a value and run `dvc repro`: only the stages that use it run again.
# docs/pipeline.md explains the stages' sections, and docs/parameters.md explains `model`.

data:
  name: generated  # generated, campus, parse, lsp, or the path of your own labels
  folder:       # where the real sets lie; empty means PSLIB_DATA, or else your cache folder
  background:       # a picture or video of the empty scene, if the labels name none
  skeleton:       # for your own labels: human, labels (their own skeleton) or a skeleton file
  most_people: 400  # a larger sample is thinned evenly
  frames: 30  # generated pictures, with two people each
  seed: 0  # of the generated scene

model:
  grid:
    person_height: 130
    step: 4
    orientations: 32
    scales:
    - 1.0
    - 0.8
    - 0.6
  box_margin: 6.0
  views: 3
  share_templates: true
  lambda_length: 1.05
  prior: histogram  # or parametric
  lambda_mixing: 0.25  # or chi_square
  pyramid_levels: 0
  root_scale: free  # or learned
  appearance: d  # a, b, c, d, e, or sources joined by +
  density: thesis  # or ratio
  lambda_correction: 0.5
  occlusion: 0.0
  coarse_to_fine: false
  samples: 300
  view_choice: prior  # or posterior
  selection: posterior  # or rescored
  seed: 0

body:
  part:       # whose joint is drawn; empty means the right upper leg, as in the thesis

poses:
  folds: 10
  boxes: detected  # or true, or jittered
  leave_out:  # names or kinds of parts; results are given with and without them
  - lower_arm
  variants:  # changes to `model`, each cross-validated beside it
    ratio:
      density: ratio
    tuned_ratio:
      density: ratio
      root_scale: learned
      sharpness: 0.7
    rescored:
      selection: rescored
    ratio_rescored:
      density: ratio
      selection: rescored

sweep:
  folds: 5
  boxes: detected
  values:  # any parameter of `model`, with the values to try beside its own
    lambda_length:
    - 0.0
    - 0.9
    - 1.05
    - 1.2
    lambda_correction:
    - 0.25
    - 0.5
    - 0.75
    - 1.0
    lambda_mixing:
    - 0.05
    - 0.25
    - 0.5
    - 1.0
    grid:
      step:
      - 3
      - 4
      - 6
      - 8
      orientations:
      - 16
      - 24
      - 32
      - 48
      scales:
      - - 1.0
      - - 1.0
        - 0.7
    samples:
    - 10
    - 30
    - 100
    - 300
    - 1000

appearance:
  models:  # letters, sources joined by +, or shipped
  - a
  - b
  - c
  - d
  - e
  - skin
  - d+skin
  - shipped
  proposals:  # each is tried against `model`
  - variable_width
  - chi_square
  - parametric
  - pyramid
  - coarse_to_fine
  - occlusion
  - ratio
  - view_choice
  - root_scale
  folds: 10
  generated_people: 24  # generated scenes only show that the stage runs, so few are enough
  generated_folds: 4

presence:
  folds: 10
  find_unlabelled: true  # on real footage, the shipped model looks for people whom the labels leave out

search:
  folds: 10
  sizes: learned  # from each fold's training people; or a list of heights in pixels
  ground_line: learned  # likewise; or the row that knees must be below; or null
  least_score: 1.0  # the least merit of a detection, in nats
  compare_every: 20  # one picture in so many also gets the full search and the thesis's

timing:
  repeats: 4  # of each size of the state space
  people: 12  # on whom the models below, the shipped one and MediaPipe are timed
  models:
  - a
  - b
  - c
  - d
  - e

recipes:
  torch: false  # true trains the recipes below, and needs the extra `torch`
  torch_recipes:  # fast is also trained for each number of labels, seed and actor
  - fast
  - accurate
  steps:       # of each network's training; empty goes by the number of labels
  labels:
  - 10
  - 25
  - 50
  - 100
  seeds: 3
  leave_out:  # parts that the thesis's measure does not count
  - lower_arm
  people: 205  # a larger test split is thinned evenly
  generated_people: 20

loops:
  settings:  # of the recipe; docs/loops.md lists them all
    detector_weight: 5.0
    skin_weight: 0.4
    midpoint_weight: 1.0
    offset_weight: 1.0
  small:  # replaces those on generated scenes, to train in seconds
    crops: 160
    features: 100
    trees: 20
    leaves: 8
  small_people: 12  # tested on generated scenes
  most_people: 205  # tested on any other set
  skin_weights:
  - 0.2
  - 0.4
  - 0.6
  - 0.8
  feature_weights:  # of each pairwise colour feature; the first is drawn for each landmark
  - 1.0
  - 5.0
  - 10.0
