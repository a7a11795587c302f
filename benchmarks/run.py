"""Every benchmark, and then the time of each pipeline stage. It takes up to half an hour.

    PSLIB_DATA=… PSLIB_MEDIAPIPE=… python benchmarks/run.py [MODEL...]

Run it from the project's root on a quiet machine, after `dvc repro`. Saved models that are named, such
as `accurate` and `loops` ones, are timed beside the others.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
SCRIPTS = {"engine": sys.argv[1:], "command": [], "search": [], "video": [], "accuracy": []}


def main() -> None:
    for name, arguments in SCRIPTS.items():
        print(f"\n{name}", flush=True)
        subprocess.run([sys.executable, HERE / f"{name}.py", *arguments], check=True)
    print("\nstages")
    with tempfile.TemporaryDirectory() as folder:
        for notebook in sorted((HERE.parent / "notebooks").glob("[0-9]*.ipynb")):
            started = time.perf_counter()
            stage = [sys.executable, "-m", "pslib.workbench.run", notebook.stem, "-o", folder]
            subprocess.run(stage, check=True, capture_output=True)
            print(f"{notebook.stem}: {time.perf_counter() - started:.1f} s", flush=True)


if __name__ == "__main__":
    main()
