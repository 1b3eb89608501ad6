"""From what a user typed to the models of a run."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from botwell.engine.spec import RunSpec
from botwell.engine.user_code import UserCode
from botwell.errors import BotwellError, InputError, did_you_mean
from botwell.models.catalog import Catalog, host_tags
from botwell.models.models_file import read_models_file
from botwell.models.vendors import vendor_model
from botwell.providers.connections import Server
from botwell.providers.local import DEMO_MODELS
from botwell.providers.servers import list_endpoints, list_models, openrouter_url, server_for
from botwell.record import IN_PROCESS, OPENROUTER, Model, Price
from botwell.record.setup import MAKERS
from botwell.scheduler.progress import ProgressReporter

_FETCHES_AT_ONCE = 16


def fetch_catalog() -> Catalog:
    try:
        catalog = Catalog(list_models(Server(openrouter_url())))
    except BotwellError as error:
        raise BotwellError(f"Cannot fetch OpenRouter's catalogue: {error}") from error
    if not catalog.entries:
        raise BotwellError(f"The catalogue at {openrouter_url()} lists no models")
    return catalog


class ModelResolver:
    """Finds models by name, in the models file, the catalogue or a server's list, and gives them their prices."""

    def __init__(self, spec: RunSpec, reporter: ProgressReporter) -> None:
        self.file = read_models_file(spec.models_file, spec.model_entries)
        given = iter(self.file.panel)
        self.asked_for = [model if isinstance(model, str) else next(given).name for model in spec.models]
        self.code = UserCode(spec)
        self._reporter = reporter
        self.left_out: dict[str, str] = {}
        # A model that names no server of its own is a copy of this one.
        self._default = Model(
            "",
            server=IN_PROCESS if spec.local else spec.base_url or OPENROUTER,
            api_key_env=spec.api_key_env,
        )
        self._default = self._placed(self._default)
        self._is_live = False
        self._endpoints: dict[str, list[Any]] = {}

    @property
    def uses_openrouter(self) -> bool:
        return self._default.server == OPENROUTER

    @property
    def is_live(self) -> bool:
        """Whether the catalogue is today's."""
        return bool(self.catalog.entries) and self._is_live

    @cached_property
    def catalog(self) -> Catalog:
        try:
            catalog = fetch_catalog()
        except BotwellError as error:
            saved = (
                "Prices are those saved by --update-models"
                if self.file.catalog.entries
                else "Prices are unknown"
            )
            self._reporter.warn(f"{str(error).rstrip('.')}. {saved}, and ids are not checked.")
            return self.file.catalog
        self._is_live = True
        return catalog

    @cached_property
    def entries(self) -> list[Model]:
        """Returns the panel of the models file. The built-in one is OpenRouter's, so it is not used elsewhere."""
        if self._default.server == IN_PROCESS or (self.file.is_builtin and not self.uses_openrouter):
            return []
        return [self._placed(model) for model in self.file.panel]

    @property
    def own_entries(self) -> list[Model]:
        return [] if self.file.is_builtin else self.entries

    @cached_property
    def served(self) -> list[str]:
        """Returns the ids that the --base-url server lists."""
        try:
            return [entry["id"] for entry in list_models(server_for(self._default))]
        except InputError:
            raise
        except BotwellError as error:
            self._reporter.warn(f"Cannot list the server's models: {error}")
            return []

    def sure_to_be_used(self, names: Sequence[str] | None, *, free: bool) -> list[Model]:
        """Returns a model for each server that the run will call, so that keys are checked before any request."""
        by_spelling = {
            text.casefold(): model for model in self.entries for text in (model.model_id, model.name)
        }
        if names:
            return [
                by_spelling.get(name.strip().casefold()) or vendor_model(name) or self._default
                for name in names
            ]
        return self.entries if self.entries and not free else [self._default]

    def default(self) -> list[Model]:
        if self._default.server == IN_PROCESS:
            return [self._on_default_server(model_id.partition("/")[2], model_id) for model_id in DEMO_MODELS]
        if self.entries or self.uses_openrouter:
            return self.entries
        return [
            self._on_default_server(model_id, model_id)
            for model_id in self.served
            if "embed" not in model_id.casefold()
        ]

    def free(self) -> list[Model]:
        return [self._placed(model) for model in self.catalog.free_chat_models()]

    def named(self, names: Sequence[str], known: Sequence[Model] = ()) -> list[Model]:
        """Returns the models with these names or ids. One in `known` keeps its name there, however it is typed now."""
        found: dict[str, Model] = {}
        problems = []
        for typed in (name.strip() for name in names):
            try:
                model = self._find(typed, [*known, *found.values(), *self.entries])
                found[model.name] = model
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError(
                "\n".join([*problems, "See --list-models; --update-models adds the whole catalogue to it."])
            )
        return list(found.values())

    def is_current(self, model: Model) -> bool:
        """Says whether the model is still on offer. One that is retired is added to `left_out`."""
        if model.server != OPENROUTER or self.catalog.lookup(model.model_id) or not self._is_live:
            return True
        successors = self.catalog.successors(model.model_id)
        self.leave_out(model, f"{model.model_id} is not in OpenRouter's catalogue.{successors}")
        return False

    def leave_out(self, model: Model, why: str) -> None:
        if model.name not in self.left_out:
            self.left_out[model.name] = why
            self._reporter.warn(f"{model.name} is left out: {why}")

    def described(self, models: Sequence[Model], *, capped: bool, any_host: bool = False) -> list[Model]:
        """Adds what the catalogue says of the models and of their hosts."""
        listed = [model for model in models if model.server == OPENROUTER or model.vendor in MAKERS]
        ids = {model.name: entry["model_id"] for model in listed if (entry := self.catalog.entry_for(model))}
        if new := [
            id_ for id_ in dict.fromkeys(ids.values()) if self._is_live and id_ not in self._endpoints
        ]:
            with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
                self._endpoints |= zip(new, pool.map(list_endpoints, new), strict=True)
        endpoints = {name: self._endpoints.get(model_id, []) for name, model_id in ids.items()}

        def describe(model: Model) -> Model:
            hosts = endpoints.get(model.name, [])
            # Hosts' prices are needed only for a budget, or to find a maker's own.
            model = self.catalog.describe(model, hosts if capped or model.vendor else None, any_host=any_host)
            return model if model.vendor else replace(model, host_tags=host_tags(hosts) or model.host_tags)

        return [describe(model) if model in listed else model for model in models]

    def repriced(self, models: Sequence[Model], *, capped: bool, any_host: bool = False) -> tuple[Model, ...]:
        """Puts stored models at today's prices, which the budget needs. Their requests stay as they were."""
        own = {(entry.name, entry.model_id): entry.price for entry in self.file.panel}
        blank = [replace(m, price=own.get((m.name, m.model_id)), top_price=None, tiers=()) for m in models]
        return tuple(
            replace(
                model,
                price=today.price,
                top_price=today.top_price,
                tiers=today.tiers,
                host_tags=today.host_tags,
            )
            if today.price
            else model
            for model, today in zip(
                models, self.described(blank, capped=capped, any_host=any_host), strict=True
            )
        )

    def priced_anew(self, model: Model) -> Model:
        """Prices a model again when no host serves it under its ceiling, as when the cheap hosts are barred."""
        vars(self).pop("catalog", None)
        self._endpoints.clear()
        return self.repriced([model], capped=True, any_host=True)[0]

    def alternatives(self, model: Model) -> str:
        """Returns a sentence, led by a space, with models that could replace one that fails. It may be empty."""
        if model.server == OPENROUTER:
            return self.catalog.successors(model.model_id) if self._is_live else ""
        is_unlisted = model.server == self._default.server != IN_PROCESS and model.model_id not in self.served
        return did_you_mean(model.model_id, self.served) if is_unlisted else ""

    def _find(self, typed: str, known: list[Model]) -> Model:
        wanted = typed.casefold()
        by_name = [model for model in known if model.name.casefold() == wanted]
        if matches := by_name or [
            model for model in known if model.model_id.casefold() == wanted and not model.vendor
        ]:
            return matches[0]
        if not typed:
            raise InputError("A model's name is empty.")
        if own := vendor_model(typed):
            return own
        if self._default.server == IN_PROCESS:
            return self._local(typed)
        # Servers list their models too loosely for a name to be refused; verification decides.
        if not self.uses_openrouter:
            return self._on_default_server(
                typed, next((id_ for id_ in self.served if id_.casefold() == wanted), typed)
            )
        ids = self.catalog.matches(typed) or ([typed] if "/" in typed and not self._is_live else [])
        if len(ids) > 1:
            raise InputError(f"{typed!r} could be {' or '.join(ids)}. Give the whole id.")
        if not ids:
            nearest = did_you_mean(typed, [*self.catalog.spellings(), *(model.name for model in known)])
            raise InputError(
                f"There is no model {typed!r} in the panel or in OpenRouter's catalogue.{nearest}"
            )
        return next((model for model in known if model.model_id == ids[0]), None) or self._on_default_server(
            typed, ids[0]
        )

    def _local(self, typed: str) -> Model:
        folder = Path(typed).expanduser()
        if not folder.is_dir():
            return self._on_default_server(typed, typed)
        # A checkpoint that is trained further keeps its path, and must not get its old replies from the cache.
        changed = max((file.stat().st_mtime_ns for file in folder.iterdir()), default=0)
        return replace(self._on_default_server(typed, str(folder.resolve())), revision=str(changed))

    def _on_default_server(self, name: str, model_id: str) -> Model:
        return replace(self._default, name=name, model_id=model_id)

    def _placed(self, model: Model) -> Model:
        """Moves a model that names no server of its own to the one that the flags name."""
        if model.server == OPENROUTER:
            model = replace(
                model, server=self._default.server, api_key_env=model.api_key_env or self._default.api_key_env
            )
        if model.server == IN_PROCESS:
            return replace(model, price=Price(0, 0), reasons=False, takes=())
        return replace(model, server=OPENROUTER) if model.server == openrouter_url() else model
