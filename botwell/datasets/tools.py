"""A row's tools, tool choice and output schema, from any vendor's or data set's form, as every vendor takes them.

Logs repeat these in every row, so they are read from their JSON text, and equal ones are checked once and shared.
"""

import json
import re
from functools import lru_cache
from typing import Any, Literal

from botwell.datasets.rows import as_list, as_text, first_of, is_filled, unpacked
from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.record import Tool
from botwell.record.messages import OutputSchema, ToolChoice
from botwell.wording import excerpt

MAX_NAME = 64

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_CHOICES: dict[str, Literal["none", "required"]] = {"none": "none", "any": "required", "required": "required"}
# Gemini writes types in capitals, and data sets such as BFCL use the names of Python and Java.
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


def sendable(name: str) -> str:
    """Makes a name that vendors take: `math.gcd` becomes `math_gcd`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name.strip())[:MAX_NAME]


def holds_tools(cell: Any) -> bool:
    """Tells whether a cell is meant as definitions. A data set may as well list a few words under `tools`."""
    return as_text(cell)[:100].lstrip(" \n[\"'").startswith("{")


@lru_cache(maxsize=256)
def read_tools(text: str) -> tuple[tuple[Tool, ...], list[str]]:
    """Returns the tools to send, and the kinds of those that only one vendor runs, such as its web search."""
    by_name: dict[str, Tool] = {}
    left_out = []
    for definition in _definitions(unpacked(text)):
        if kind := _vendors_kind(definition):
            left_out.append(kind)
        elif by_name.setdefault((tool := _tool(as_text(definition))).name, tool) != tool:
            raise InputError(f"two tools are sent as {tool.name!r}. Rename one.")
    return tuple(by_name.values()), left_out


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


@lru_cache(maxsize=256)
def output_schema(text: str) -> OutputSchema | None:
    """Reads OpenAI's `response_format`, another vendor's equivalent, or a bare JSON schema."""
    given = unpacked(text)
    kind = as_text(dig(given, "type") or given).strip().lower()
    inner = dig(given, "json_schema") or given
    schema = dig(inner, "schema")
    if schema is None and kind in ("json_object", "json", "application/json"):
        return OutputSchema()
    if not isinstance(given, dict) or kind == "text":
        return None
    schema = _with_json_types(given if schema is None else schema)
    _require_valid(schema, "the output schema is broken")
    return OutputSchema(
        schema, sendable(as_text(dig(inner, "name"))) or "answer", dig(inner, "strict") is True
    )


def _definitions(tools: Any) -> list[Any]:
    is_by_name = isinstance(tools, dict) and "function" not in tools  # The AI SDK lists them so.
    if is_by_name and all(first_of(tool, *_SCHEMA_KEYS) for tool in tools.values()):
        return [{"name": name, **tool} for name, tool in tools.items()]
    found = []
    for tool in map(unpacked, as_list(tools)):
        found += as_list(first_of(tool, "functionDeclarations", "function_declarations", "tools") or tool)
    return list(filter(is_filled, found))


def _vendors_kind(definition: Any) -> str:
    """Names a tool that only its vendor runs, and is empty for any other. Gemini's have their name as a key."""
    is_named = first_of(definition, "name") and first_of(definition, *_SCHEMA_KEYS)
    if not isinstance(definition, dict) or is_named or definition.get("function"):
        return ""
    if kind := as_text(definition.get("type")):
        return "" if kind in ("function", "custom") else kind
    keys = [key for key, value in definition.items() if isinstance(value, dict)]
    return keys[0] if keys and definition.keys().isdisjoint(("name", *_SCHEMA_KEYS)) else ""


@lru_cache(maxsize=4096)
def _tool(text: str) -> Tool:
    definition = unpacked(text)
    function = first_of(definition, "function", "custom") or definition
    if not isinstance(name := first_of(function, "name"), str):
        raise InputError(
            f"{excerpt(text)} is no tool. Write the tools as valid JSON, "
            'each with a "name", a "description" and "parameters".'
        )
    schema = unpacked(first_of(function, *_SCHEMA_KEYS)) or (
        _FREE_TEXT if dig(definition, "type") == "custom" else {}
    )
    schema = _with_json_types(dig(schema, "jsonSchema") or schema)  # The AI SDK wraps it.
    fault = f"the tool {name!r} has a broken schema"
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise InputError(f'{fault}: it must be JSON, and its "type" must be "object". Correct it.')
    if schema and "properties" not in schema and all(dig(inner, "type") for inner in schema.values()):
        schema = _with_json_types({"properties": schema})  # It lists the parameters alone.
    if schema:
        schema = schema if "type" in schema else {"type": "object", **schema}
        _require_valid(schema, fault)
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


def _require_valid(schema: Any, fault: str) -> None:
    from botwell.grading.schemas import require_schema  # It is slow to import.

    try:
        require_schema(json.dumps(schema))
    except ValueError as error:
        raise InputError(f"{fault}: {str(error).removeprefix('the file is no JSON schema: ')}") from None
