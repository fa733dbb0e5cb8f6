"""Checking what papermill injects into a notebook. Left alone, it ignores a misspelt name and passes lists as text."""

import ast
import re
from typing import Any

import pydantic

from replicate.errors import ReplicateError
from replicate.experiments.settings import first_problem


def _assignments(cell: str) -> dict[str, Any]:
    statements = (statement for statement in ast.parse(cell).body if isinstance(statement, ast.Assign))
    return {ast.unparse(statement.targets[0]): ast.literal_eval(statement.value) for statement in statements}


def convert(name: str, value: Any, default: Any) -> Any:
    """`value` as the type of `default`: "false" as False, "[1, 2]" or "1,2" as a list, 2024 as a folder's name."""
    kind: Any = type(default)
    if kind is str:
        return "" if value is None else str(value)
    if kind is list:
        kind = list[type(default[0]) if default else str]  # type: ignore[misc]
        value = (
            value if isinstance(value, list) else re.findall(r"[^\s,\[\]()'\"]+", "" if value is None else str(value))
        )
    try:
        return pydantic.TypeAdapter(kind).validate_python(value)
    except pydantic.ValidationError as error:
        raise ReplicateError(f"parameter {name} cannot be {value!r} ({first_problem(error)})") from error


def check_parameters(namespace: dict[str, Any]) -> None:
    """Call with `globals()` in the cell after the parameters. It does nothing unless papermill injected some."""
    cells = namespace.get("In", [])
    if len(cells) < 3 or not cells[-2].startswith("# Parameters\n"):
        return
    defaults = _assignments(cells[-3])
    for name, value in _assignments(cells[-2]).items():
        if name not in defaults:
            raise ReplicateError(f"this notebook has no parameter {name!r}: it takes {', '.join(defaults)}")
        namespace[name] = convert(name, value, defaults[name])
