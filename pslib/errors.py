"""The one exception that users are meant to see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Something is wrong with what the user gave. The message is one line that names the cause."""


def first_problem(error: ValidationError) -> str:
    """One line for the first thing that pydantic refused."""
    problem = error.errors()[0]
    where = ".".join(str(step) for step in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"{where}: there is no such parameter"
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], str | int | float):
        message += f" (got {problem['input']!r})"
    return f"{where}: {message}" if where else message
