"""A row's tools, from any vendor's or data set's form, as every vendor takes them."""

import json
import re
from dataclasses import dataclass
from typing import Any

from botwell.datasets.rows import as_list, as_text, is_filled, plain_json, spelt_out
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Tool
from botwell.wording import excerpt

MAX_NAME = 64

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
# Data sets such as BFCL use the names of Python and Java. `any` is no type at all.
_TYPES = {
    "object": ("object", "dict", "hashmap"),
    "array": ("array", "list", "tuple", "arraylist"),
    "number": ("number", "float", "double"),
    "integer": ("integer", "int", "long"),
    "string": ("string", "str", "char"),
    "boolean": ("boolean", "bool"),
    None: ("any", ""),
}
_TYPE_OF = {alias: name for name, aliases in _TYPES.items() for alias in aliases}
_INNER_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")


@dataclass(frozen=True)
class Toolbox:
    tools: tuple[Tool, ...] = ()
    left_out: tuple[str, ...] = ()  # the types of those that only one vendor runs, such as its web search


class ToolReader:
    """Logs repeat their tools in every row, so equal ones are checked once and shared."""

    def __init__(self) -> None:
        self._by_cell: dict[str, Toolbox] = {}
        self._checked: dict[Tool, Tool] = {}

    def __call__(self, cell: Any, place: str) -> Toolbox:
        if (text := as_text(cell)) not in self._by_cell:
            self._by_cell[text] = self._toolbox(_definitions(cell), place)
        return self._by_cell[text]

    def _toolbox(self, definitions: list[Any], place: str) -> Toolbox:
        by_name: dict[str, Tool] = {}
        for tool in (_tool(each, place) for each in definitions if not _is_vendors(each)):
            if tool not in self._checked:
                _require_schema(tool, place)
            if by_name.setdefault(tool.name, self._checked.setdefault(tool, tool)) != tool:
                raise InputError(f"{place} has two tools that are sent as {tool.name!r}. Rename one.")
        left_out = tuple(as_text(each["type"]) for each in definitions if _is_vendors(each))
        return Toolbox(tuple(by_name.values()), left_out)


def sendable(name: str) -> str:
    """A name that vendors take: `math.gcd` becomes `math_gcd`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.strip())[:MAX_NAME]


def holds_tools(cell: Any) -> bool:
    """Whether it is meant as definitions. A data set may as well list a few words under `tools`."""
    return bool(re.match(r"""[\s\["']*\{\s*\\?["'}]""", as_text(cell)))


def _definitions(cell: Any) -> list[Any]:
    found = []
    for each in map(spelt_out, as_list(spelt_out(cell))):
        declared = dig(each, "functionDeclarations") or dig(each, "function_declarations")  # Gemini's
        found += declared if isinstance(declared, list) else [each]
    return [plain_json(each) for each in found if is_filled(each)]


def _is_vendors(definition: Any) -> bool:
    has_schema = any(dig(definition, key) for key in (*_SCHEMA_KEYS, "function"))
    return dig(definition, "type") not in (None, "function") and not has_schema


def _tool(definition: Any, place: str) -> Tool:
    function = dig(definition, "function") or definition
    name = dig(function, "name")
    if not isinstance(name, str) or not name.strip():
        raise InputError(
            f"{place}: {excerpt(as_text(definition))} is no tool. Write the tools as valid JSON, "
            'each with a "name", a "description" and "parameters".'
        )
    schema = plain_json(spelt_out(next(filter(None, map(function.get, _SCHEMA_KEYS)), {})))
    if not isinstance(schema, dict):
        raise InputError(f"{place}: the parameters of the tool {excerpt(name)} must be a JSON schema.")
    if schema and "properties" not in schema and all(dig(each, "type") for each in schema.values()):
        schema = {"properties": schema}  # it lists the parameters alone
    schema = _with_json_types(schema)
    if schema and "type" not in schema:
        schema = {"type": "object", **schema}
    return Tool(sendable(name), as_text(function.get("description")), schema)


def _with_json_types(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_with_json_types(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    found = {}
    for key, value in schema.items():
        if key == "type" and isinstance(value, str):
            value = _TYPE_OF.get(value.lower(), value)
        elif key in _INNER_SCHEMAS:
            value = _with_json_types(value)
        elif key in _NAMED_SCHEMAS and isinstance(value, dict):
            # A table's export gives every tool the parameters of all the others, as nulls.
            value = {name: _with_json_types(inner) for name, inner in value.items() if inner is not None}
        if value is not None or key in ("default", "const"):
            found[key] = value
    return found


def _require_schema(tool: Tool, place: str) -> None:
    from botwell.grading.schemas import require_schema  # slow to import

    try:
        if tool.parameters.get("type", "object") != "object":
            raise InputError('its "type" must be "object". Correct it.')
        require_schema(json.dumps(tool.parameters or {"type": "object"}))
    except (InputError, ValueError) as error:
        problem = str(error).removeprefix("the file is no JSON schema: ")
        raise InputError(f"{place}: the tool {tool.name!r} has a broken schema: {problem}") from None
