# A stage's notebook sees only the `params` that are listed for it here.
# DVC tracks reports/current/. Each stage copies its results to reports/<data set>/, which other sets leave alone.
stages:
  data:
    cmd: python -m pslib.workbench.run 01_data
    params: [data]
    deps: [notebooks/01_data.ipynb, pslib/stages/data.py, pslib/workbench, data/watched, pslib/body, pslib/data]
    outs: [data/prepared, reports/current/01_data.html, reports/current/01_data]
    metrics:
      - reports/current/01_data.json: {cache: false}

  index:
    cmd: python -m pslib.workbench.index
    params:
      - params.yaml:
    deps: [reports/current, pslib/workbench]
    outs:
      # `persist` keeps it out of DVC's run cache: it shows the other sets too, and copies restored results.
      - reports/index.html: {persist: true}
