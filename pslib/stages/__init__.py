"""One module for each stage: its section of params.yaml, as `Params`, and what its notebook calls."""
