"""Campus accuracy against the number of labels, and with an actor left out. Needs torch.

    python benchmarks/few_labels.py [--steps N] [--seeds N]

The recipes report shows these tables when `recipes.torch` is off.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from pslib.settings import Settings
from pslib.stages.recipes import Comparison, Params
from pslib.workbench import sources

RESULTS = Path(__file__).with_name("results")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=70, help="of each fine-tuning of `fast`")
    parser.add_argument("--seeds", type=int, default=2)
    options = Params(torch=True, **vars(parser.parse_args()))
    campus = sources.DataParams(name="campus")
    with TemporaryDirectory() as folder:
        sources.prepare(campus, Path(folder))
        comparison = Comparison(sources.load(campus, Path(folder)), Settings(), options)
        for name, measure in (
            ("campus_labels", comparison.by_labels),
            ("campus_actors", comparison.by_actor),
        ):
            table = measure().assign(steps=options.steps)
            table.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.2f")
            print(table.to_string(index=False))


if __name__ == "__main__":
    main()
