"""Networks and their training. Everything here needs the `torch` extra."""

from importlib.util import find_spec

from pslib.errors import InputError

if find_spec("torch") is None or find_spec("onnx") is None:
    raise InputError(
        "training a network and running an `accurate` model need the torch extra; "
        "in pslib's source folder, run: pip install '.[torch]'"
    )
