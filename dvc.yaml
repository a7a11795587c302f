# A stage's notebook sees only the `params` that are listed for it here.
# DVC tracks reports/current/. Each stage copies its results to reports/<data set>/, which other sets leave alone.
stages:
  watch:
    desc: Links to your own labels, so that DVC notices when they change.
    cmd: python -m pslib.workbench.watch
    params: [data.name, data.background, data.skeleton]
    outs:
      - data/watched: {cache: false, persist: true}

  data:
    cmd: python -m pslib.workbench.run 01_data
    params: [data]
    deps:
      [notebooks/01_data.ipynb, data/watched, pslib/stages/data.py, pslib/workbench, pslib/body, pslib/data,
       pslib/settings.py]
    outs: [data/prepared, reports/current/01_data.html, reports/current/01_data]
    metrics:
      - reports/current/01_data.json: {cache: false}

  body:
    cmd: python -m pslib.workbench.run 02_body
    params:
      [data, body, model.grid, model.box_margin, model.views, model.share_templates, model.lambda_length,
       model.prior, model.lambda_mixing, model.pyramid_levels, model.root_scale]
    deps:
      [notebooks/02_body.ipynb, data/prepared, pslib/stages/body.py, pslib/workbench, pslib/appearance,
       pslib/body, pslib/data, pslib/inference, pslib/selection, pslib/settings.py, pslib/structure.py,
       pslib/scene]
    outs: [reports/current/02_body.html, reports/current/02_body]
    metrics:
      - reports/current/02_body.json: {cache: false}

  poses:
    cmd: python -m pslib.workbench.run 03_poses
    params: [data, model, poses]
    deps:
      [notebooks/03_poses.ipynb, data/prepared, pslib/stages/poses.py, pslib/stages/body.py,
       pslib/stages/boxes.py, pslib/workbench, pslib/appearance, pslib/body, pslib/data, pslib/inference,
       pslib/selection, pslib/settings.py, pslib/structure.py, pslib/evaluation, pslib/scene,
       pslib/model.py, pslib/parallel.py, pslib/recipes.py]
    outs: [reports/current/03_poses.html, reports/current/03_poses]
    metrics:
      - reports/current/03_poses.json: {cache: false}

  appearance:
    cmd: python -m pslib.workbench.run 04_appearance
    params: [data, model, appearance]
    deps:
      [notebooks/04_appearance.ipynb, data/prepared, pslib/stages/appearance.py,
       pslib/stages/appearance_figures.py, pslib/default.pslib, pslib/workbench, pslib/appearance,
       pslib/body, pslib/data, pslib/inference, pslib/selection, pslib/settings.py, pslib/structure.py,
       pslib/evaluation, pslib/scene, pslib/model.py, pslib/parallel.py, pslib/recipes.py]
    outs: [reports/current/04_appearance.html, reports/current/04_appearance]
    metrics:
      - reports/current/04_appearance.json: {cache: false}

  presence:
    cmd: python -m pslib.workbench.run 05_presence
    params: [data, model, presence]
    deps:
      [notebooks/05_presence.ipynb, data/prepared, pslib/stages/presence.py, pslib/workbench, pslib/appearance,
       pslib/body, pslib/data, pslib/inference, pslib/selection, pslib/settings.py, pslib/structure.py,
       pslib/evaluation, pslib/scene, pslib/model.py, pslib/parallel.py, pslib/recipes.py,
       pslib/default.pslib]
    outs: [reports/current/05_presence.html, reports/current/05_presence]
    metrics:
      - reports/current/05_presence.json: {cache: false}

  search:
    cmd: python -m pslib.workbench.run 06_search
    params: [data, model, search]
    deps:
      [notebooks/06_search.ipynb, data/prepared, pslib/stages/search.py, pslib/workbench, pslib/appearance,
       pslib/body, pslib/data, pslib/inference, pslib/selection, pslib/settings.py, pslib/structure.py,
       pslib/evaluation, pslib/scene, pslib/model.py, pslib/parallel.py, pslib/recipes.py]
    outs: [reports/current/06_search.html, reports/current/06_search]
    metrics:
      - reports/current/06_search.json: {cache: false}

  timing:
    cmd: python -m pslib.workbench.run 07_timing
    params: [data, model, timing]
    deps:
      [notebooks/07_timing.ipynb, data/prepared, pslib/stages/timing.py, pslib/stages/appearance.py,
       pslib/default.pslib, pslib/workbench, pslib/appearance, pslib/body, pslib/data, pslib/inference,
       pslib/selection, pslib/settings.py, pslib/structure.py, pslib/evaluation, pslib/scene,
       pslib/model.py, pslib/parallel.py, pslib/recipes.py]
    outs: [reports/current/07_timing.html, reports/current/07_timing]
    metrics:
      - reports/current/07_timing.json: {cache: false}

  sweep:
    cmd: python -m pslib.workbench.run 08_sweep
    params: [data, model, sweep]
    deps:
      [notebooks/08_sweep.ipynb, data/prepared, pslib/stages/sweep.py, pslib/stages/boxes.py,
       pslib/workbench, pslib/appearance, pslib/body, pslib/data, pslib/inference, pslib/selection,
       pslib/settings.py, pslib/structure.py, pslib/evaluation, pslib/scene, pslib/model.py,
       pslib/parallel.py, pslib/recipes.py]
    outs: [reports/current/08_sweep.html, reports/current/08_sweep]
    metrics:
      - reports/current/08_sweep.json: {cache: false}

  recipes:
    cmd: python -m pslib.workbench.run 09_recipes
    params: [data, model, recipes]
    deps:
      [notebooks/09_recipes.ipynb, data/prepared, pslib/stages/recipes.py, pslib/stages/recipes_figures.py,
       pslib/stages/recipes_tables.py, pslib/stages/poses.py, pslib/stages/boxes.py, pslib/stages/timing.py,
       benchmarks/results, pslib/training, pslib/default.pslib, pslib/workbench, pslib/appearance,
       pslib/body, pslib/data, pslib/inference, pslib/selection, pslib/settings.py, pslib/structure.py,
       pslib/evaluation, pslib/scene, pslib/model.py, pslib/parallel.py, pslib/recipes.py]
    outs: [reports/current/09_recipes.html, reports/current/09_recipes]
    metrics:
      - reports/current/09_recipes.json: {cache: false}

  loops:
    cmd: python -m pslib.workbench.run 10_loops
    params: [data, loops]
    deps:
      [notebooks/10_loops.ipynb, data/prepared, pslib/stages/loops.py, pslib/stages/loops_claims.py,
       pslib/stages/loops_figures.py, pslib/stages/loops_skin.py, pslib/stages/loops_statistics.py,
       pslib/loops, pslib/default.pslib, pslib/workbench, pslib/appearance, pslib/body,
       pslib/data, pslib/inference, pslib/selection, pslib/settings.py, pslib/structure.py, pslib/evaluation,
       pslib/scene, pslib/model.py, pslib/parallel.py, pslib/recipes.py]
    outs: [reports/current/10_loops.html, reports/current/10_loops]
    metrics:
      - reports/current/10_loops.json: {cache: false}

  index:
    cmd: python -m pslib.workbench.index
    params:
      - params.yaml:
    deps: [reports/current, pslib/workbench]
    outs:
      # `persist` keeps it out of DVC's run cache: it shows the other sets too, and copies restored results.
      - reports/index.html: {persist: true}
