"""A row's tools, tool choice and output schema, from any vendor's or data set's form, as every vendor takes them."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from botwell.datasets.rows import as_list, as_text, first_of, is_filled, plain_json, unpacked
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Tool
from botwell.record.messages import OutputSchema, ToolChoice
from botwell.wording import excerpt

MAX_NAME = 64

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_CHOICES: dict[str, Literal["none", "required"]] = {"none": "none", "any": "required", "required": "required"}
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
        for tool in (_tool(item, place) for item in definitions if not _vendors_kind(item)):
            if tool not in self._checked:
                _require_schema(tool, place)
            if by_name.setdefault(tool.name, self._checked.setdefault(tool, tool)) != tool:
                raise InputError(f"{place} has two tools that are sent as {tool.name!r}. Rename one.")
        left_out = tuple(filter(None, map(_vendors_kind, definitions)))
        return Toolbox(tuple(by_name.values()), left_out)


def sendable(name: str) -> str:
    """Makes a name that vendors take: `math.gcd` becomes `math_gcd`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.strip())[:MAX_NAME]


def holds_tools(cell: Any) -> bool:
    """Tells whether it is meant as definitions. A data set may as well list a few words under `tools`."""
    return as_text(cell)[:100].lstrip(" \n[\"'").startswith("{")


def tool_choice(cell: Any, tools: tuple[Tool, ...]) -> ToolChoice | None:
    """Returns None where the model is free to choose, or where the tool that it must call is not sent."""
    choice = unpacked(cell)
    mode = as_text(first_of(choice, "mode", "type") or choice).strip().lower()
    allowed = as_list(first_of(choice, "allowedFunctionNames", "allowed_function_names"))
    only = allowed[0] if len(allowed) == 1 and mode == "any" else None
    name = sendable(as_text(first_of(choice, "function.name", "name", "toolName") or only or choice))
    if name in (tool.name for tool in tools):
        return ToolChoice("required", name)
    return ToolChoice(_CHOICES[mode]) if tools and mode in _CHOICES else None


def output_schema(cell: Any, place: str) -> OutputSchema | None:
    """Reads OpenAI's `response_format`, its like in the other forms, or a bare JSON schema."""
    given = plain_json(unpacked(cell))
    kind = as_text(dig(given, "type") or given).strip().lower()
    inner = dig(given, "json_schema") or given
    schema = dig(inner, "schema")
    if schema is None and kind in ("json_object", "json", "application/json"):
        return OutputSchema()
    if not isinstance(given, dict) or kind == "text":
        return None
    schema = _with_json_types(given if schema is None else schema)
    _require_valid(schema, f"{place}: the output schema is broken")
    return OutputSchema(
        schema, sendable(as_text(dig(inner, "name"))) or "answer", dig(inner, "strict") is True
    )


def _definitions(cell: Any) -> list[Any]:
    tools = unpacked(cell)
    if (
        isinstance(tools, dict)
        and tools
        and all(first_of(tool, *_SCHEMA_KEYS) for tool in tools.values())
        and "function" not in tools
    ):
        tools = [{"name": name, **tool} for name, tool in tools.items()]  # the AI SDK lists them by name
    found = []
    for tool in map(unpacked, as_list(tools)):
        grouped = first_of(tool, "functionDeclarations", "function_declarations", "tools")
        found += grouped if isinstance(grouped, list) else [tool]
    return [plain_json(tool) for tool in found if is_filled(tool)]


def _vendors_kind(definition: Any) -> str:
    """Names a tool that only its vendor runs, and is empty for any other. Gemini's have their name as a key."""
    is_named = first_of(definition, "name") and first_of(definition, *_SCHEMA_KEYS)
    if not isinstance(definition, dict) or is_named or definition.get("function"):
        return ""
    if kind := as_text(definition.get("type")):
        return "" if kind in ("function", "custom") else kind
    keys = [key for key, value in definition.items() if isinstance(value, dict)]
    return keys[0] if keys and definition.keys().isdisjoint(("name", *_SCHEMA_KEYS)) else ""


def _tool(definition: Any, place: str) -> Tool:
    function = first_of(definition, "function", "custom") or definition
    name = dig(function, "name")
    if not isinstance(name, str) or not name.strip():
        raise InputError(
            f"{place}: {excerpt(as_text(definition))} is no tool. Write the tools as valid JSON, "
            'each with a "name", a "description" and "parameters".'
        )
    schema = plain_json(unpacked(next(filter(None, map(function.get, _SCHEMA_KEYS)), {})))
    schema = dig(schema, "jsonSchema") or schema  # the AI SDK wraps it
    if not schema and definition.get("type") == "custom":
        schema = _FREE_TEXT
    if not isinstance(schema, dict):
        raise InputError(f"{place}: the parameters of the tool {excerpt(name)} must be a JSON schema.")
    if schema and "properties" not in schema and all(dig(inner, "type") for inner in schema.values()):
        schema = {"properties": schema}  # it lists the parameters alone
    schema = _with_json_types(schema)
    if schema and "type" not in schema:
        schema = {"type": "object", **schema}
    return Tool(sendable(name), as_text(function.get("description")), schema, function.get("strict") is True)


def _with_json_types(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_with_json_types(inner) for inner in schema]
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
    fault = f"{place}: the tool {tool.name!r} has a broken schema"
    if tool.parameters.get("type", "object") != "object":
        raise InputError(f'{fault}: its "type" must be "object". Correct it.')
    _require_valid(tool.parameters or {"type": "object"}, fault)


def _require_valid(schema: Any, fault: str) -> None:
    from botwell.grading.schemas import require_schema  # slow to import

    try:
        require_schema(json.dumps(schema))
    except (InputError, ValueError) as error:
        raise InputError(f"{fault}: {str(error).removeprefix('the file is no JSON schema: ')}") from None
