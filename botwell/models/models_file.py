"""models.json: the user's panel, and the catalogue saved beside it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from botwell.datasets.text import MEGABYTE, parse_json, read_text
from botwell.errors import InputError, did_you_mean
from botwell.files import builtin_folder, write_whole
from botwell.loose_json import objects
from botwell.models.catalog import Catalog
from botwell.models.environment import check_base_url, check_headers, check_variable
from botwell.models.vendors import vendor_model
from botwell.record import OPENROUTER, TIME_FORMAT, Model, Price

DEFAULT_FILE = Path("models.json")
_MAX_BYTES = 30 * MEGABYTE
_HIGHEST_TOKEN_PRICE = 0.005  # several times the most expensive model ever listed
_OWN_PARAMS = ("model", "models", "messages", "stream", "n")


def _check_price(price: float) -> float:
    if not 0 <= price <= _HIGHEST_TOKEN_PRICE:
        raise ValueError("prices are US dollars per token, so $3 a million is 0.000003")
    return price


def _check_params(params: dict[str, Any]) -> dict[str, Any]:
    if taken := [name for name in _OWN_PARAMS if name in params]:
        raise ValueError(f"botwell must set '{taken[0]}' itself; remove it")
    json.dumps(params, allow_nan=False)  # JSON has no NaN, though Python reads one.
    for name in ("max_tokens", "max_completion_tokens"):
        if name in params and not (isinstance(params[name], int) and params[name] > 0):
            raise ValueError(f"'{name}' must be a whole number above 0")
    return params


_TokenPrice = Annotated[float, AfterValidator(_check_price)]
_Params = Annotated[dict[str, Any], AfterValidator(_check_params)]


class _Pricing(BaseModel):
    prompt: _TokenPrice
    completion: _TokenPrice
    request: float = Field(0.0, ge=0, allow_inf_nan=False)


class _Entry(BaseModel):
    # A misspelt `base_url` would send the prompts to OpenRouter, so unknown keys are refused.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, protected_namespaces=())
    model_id: str = Field(min_length=1)
    name: str | None = None
    base_url: Annotated[str, AfterValidator(check_base_url)] | None = None
    api_key_env: Annotated[str, AfterValidator(check_variable)] | None = None
    pricing: _Pricing | None = None
    params: _Params | None = None
    grading_params: _Params | None = None
    system: str | None = None
    headers: Annotated[dict[str, str], AfterValidator(check_headers)] | None = None
    context_length: int | None = Field(None, gt=0)
    description: str | None = None

    def model(self) -> Model:
        own = None if self.base_url else vendor_model(self.model_id)
        model = own or Model(self.model_id, self.model_id, self.base_url or OPENROUTER)
        return replace(
            model,
            name=self.name or model.name,
            api_key_env=self.api_key_env or model.api_key_env,
            params=self.params or {},
            grading_params=self.grading_params or {},
            headers=self.headers or {},
            price=Price(**self.pricing.model_dump()) if self.pricing else None,
            context_length=self.context_length,
        )


@dataclass(frozen=True)
class ModelsFile:
    panel: tuple[Model, ...]
    is_builtin: bool
    catalog: Catalog
    systems: dict[str, str]  # the system prompt of each entry that has one, by name


def read_models_file(path: Path | None, entries: Sequence[dict[str, Any]] = ()) -> ModelsFile:
    """Reads the models file. Any `entries` take the place of its panel."""
    builtin = builtin_folder() / DEFAULT_FILE
    path = path or (DEFAULT_FILE if DEFAULT_FILE.exists() else builtin)
    data = _lower_keys(_read(path))
    listed = data.get("catalog")
    if "updated_at" in data:  # The original tool saved its catalogue as "models".
        saved = data.pop("models", None)
        listed = listed or saved
    elif "models" not in data and (odd := [key for key in data if not key.startswith("catalog")]):
        raise InputError(f"{path} has '{odd[0]}' but no 'models'. List the panel under \"models\".")
    shipped = _panel(builtin, _read(builtin)["models"])
    panel = _panel(path, data["models"]) if "models" in data else shipped
    if entries:
        panel = _panel("models", list(entries))
    systems = {model.name: system for model, system in panel if system}
    catalog = Catalog(objects(listed))
    return ModelsFile(tuple(model for model, _ in panel), panel == shipped, catalog, systems)


def save_catalog(path: Path, catalog: Catalog) -> None:
    data = _read(path) if path.exists() else {}
    data["catalog_updated_at"] = f"{datetime.now():{TIME_FORMAT}}"
    data["catalog"] = list(catalog.entries.values())
    try:
        write_whole(path.resolve(), json.dumps(data, indent=2) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --models-file.") from error


def _read(path: Path) -> dict[str, Any]:
    data = parse_json(read_text(path, _MAX_BYTES), path)
    return data if isinstance(data, dict) else {"models": data}


def _lower_keys(data: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in data.items()}


def _panel(path: Path | str, entries: Any) -> tuple[tuple[Model, str | None], ...]:
    """Returns each entry's model and system prompt."""
    if entries != objects(entries):
        raise InputError(
            f"""{path}: 'models' must be a list of entries such as {{"model_id": "vendor/model"}}."""
        )
    panel: dict[str, tuple[Model, str | None]] = {}
    for number, entry in enumerate(entries, 1):
        place = f"{path}, entry {number} of 'models'"
        try:
            checked = _Entry.model_validate(_lower_keys(entry))
        except ValidationError as error:
            raise InputError(f"{place}: {_explain(error)}") from None
        model = checked.model()
        if model.name.casefold() in panel:
            raise InputError(f"{place}: the name {model.name!r} is used twice. Give each model its own.")
        panel[model.name.casefold()] = model, checked.system
    return tuple(panel.values())


def _explain(error: ValidationError) -> str:
    fault = max(error.errors(), key=lambda fault: fault["type"] == "extra_forbidden")
    field = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"unknown key '{field}'.{did_you_mean(field, _Entry.model_fields)}"
    return f"'{field}': {fault['msg'].removeprefix('Value error, ')}."
