"""From the names that a user typed to the models of a run."""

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
from botwell.record import IN_PROCESS, OPENROUTER, Model, Price, Setup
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


def for_every_call(entry: Model) -> Model:
    """Returns an entry with only the parameter that says where it runs. The others shape its answers alone."""
    return replace(entry, params={name: value for name, value in entry.params.items() if name == "provider"})


class ModelResolver:
    """Finds models by name, in the models file, the catalogue or a server's list, and gives them their prices."""

    def __init__(self, spec: RunSpec, reporter: ProgressReporter) -> None:
        self._spec, self._reporter = spec, reporter
        self.file = read_models_file(spec.models_file, spec.model_entries)
        self.systems = dict(self.file.systems)  # These are the entries' own system prompts, by name.
        self.left_out: dict[str, str] = {}
        given = iter(self.file.panel)
        self.asked_for = [model if isinstance(model, str) else next(given).name for model in spec.models]
        self._server = IN_PROCESS if spec.local else spec.base_url or OPENROUTER
        self.uses_openrouter = self._server in (OPENROUTER, openrouter_url())
        self.entries = [self._placed(model) for model in self.file.panel if self._uses_entry(model)]
        self.own_entries = {entry.name: entry for entry in self.entries if not self.file.is_builtin}
        self._endpoints: dict[str, list[Any]] = {}

    def _uses_entry(self, entry: Model) -> bool:
        """Under --local, only a name of the form ID@vendor may send text elsewhere, so no other entry counts."""
        if self._spec.local:
            return entry.name == f"{entry.model_id}@{entry.vendor}"
        return self.uses_openrouter or not self.file.is_builtin  # The built-in panel is OpenRouter's.

    @cached_property
    def code(self) -> UserCode:
        return UserCode(self._spec)

    @cached_property
    def live_catalog(self) -> Catalog | None:
        try:
            return fetch_catalog()
        except BotwellError as error:
            prices = "those saved by --update-models" if self.file.catalog.entries else "unknown"
            self._reporter.warn(f"{str(error).rstrip('.')}. Prices are {prices}, and ids are not checked.")
            return None

    @property
    def catalog(self) -> Catalog:
        return self.live_catalog or self.file.catalog

    @cached_property
    def _served(self) -> list[str]:
        """Returns the ids that the --base-url server lists."""
        try:
            return [entry["id"] for entry in list_models(server_for(self._placed(Model(""))))]
        except InputError:
            raise
        except BotwellError as error:
            self._reporter.warn(f"Cannot list the server's models: {error}")
            return []

    def default(self) -> list[Model]:
        """Returns the models that take part where the user names none."""
        if self._spec.local:
            return [self._placed(Model(model_id.partition("/")[2], model_id)) for model_id in DEMO_MODELS]
        if self.entries or self.uses_openrouter:
            return self.entries
        return [self._placed(Model(id_, id_)) for id_ in self._served if "embed" not in id_.casefold()]

    def free(self) -> list[Model]:
        return [self._placed(model) for model in self.catalog.free_chat_models()]

    def named(self, names: Sequence[str], known: Sequence[Model] = ()) -> list[Model]:
        """Returns the models with these names or ids. One in `known` keeps its name there, however it is typed now."""
        found: dict[str, Model] = {}
        for name in names:
            model = self._find(name.strip(), [*known, *found.values(), *self.entries])
            found[model.name] = model
        return list(found.values())

    def _find(self, typed: str, known: list[Model]) -> Model:
        if not typed:
            raise InputError("A model's name is empty.")
        wanted = typed.casefold()
        matches = [model for model in known if model.name.casefold() == wanted]
        matches += [model for model in known if model.model_id.casefold() == wanted and not model.vendor]
        if model := matches[0] if matches else vendor_model(typed):
            return model
        if self._spec.local:
            return self._placed(_in_process(typed))
        if not self.uses_openrouter:
            # Servers list their models too loosely for a name to be refused, so verification decides.
            return self._placed(
                Model(typed, next((id_ for id_ in self._served if id_.casefold() == wanted), typed))
            )
        ids = self.catalog.matches(typed) or ([typed] if "/" in typed and not self.live_catalog else [])
        if len(ids) > 1:
            raise InputError(f"{typed!r} could be {' or '.join(ids)}. Give the whole id.")
        if not ids:
            nearest = did_you_mean(typed, [*self.catalog.spellings(), *(model.name for model in known)])
            raise InputError(
                f"There is no model {typed!r} in the panel or in OpenRouter's catalogue.{nearest} "
                "See --list-models; --update-models adds the whole catalogue to it."
            )
        return next(
            (model for model in known if model.model_id == ids[0]), self._placed(Model(typed, ids[0]))
        )

    def _placed(self, model: Model) -> Model:
        """Moves a model that names no server of its own to the one that the flags name."""
        if model.server == OPENROUTER:
            model = replace(
                model, server=self._server, api_key_env=model.api_key_env or self._spec.api_key_env
            )
        if model.server == IN_PROCESS:
            return replace(model, price=Price(0, 0), reasons=False, takes=())
        return replace(model, server=OPENROUTER) if model.server == openrouter_url() else model

    def is_current(self, model: Model) -> bool:
        """Says whether the model is still on offer. One that is retired is added to `left_out`."""
        if model.server != OPENROUTER or not self.live_catalog or self.catalog.lookup(model.model_id):
            return True
        self.leave_out(model, f"{model.model_id} is not in OpenRouter's catalogue.{self.alternatives(model)}")
        return False

    def leave_out(self, model: Model, why: str) -> None:
        if model.name not in self.left_out:
            self.left_out[model.name] = why
            self._reporter.warn(f"{model.name} is left out: {why}")

    def alternatives(self, model: Model) -> str:
        """Returns a sentence, led by a space, with models that could replace one that fails. It may be empty."""
        if model.server == OPENROUTER:
            return self.catalog.successors(model.model_id) if self.live_catalog else ""
        is_unlisted = model.server == self._server != IN_PROCESS and model.model_id not in self._served
        return did_you_mean(model.model_id, self._served) if is_unlisted else ""

    def described(self, models: Sequence[Model], setup: Setup, *, any_host: bool = False) -> list[Model]:
        """Adds what the catalogue says of the models and their hosts, and under a budget a ceiling on each price."""
        is_capped = setup.settings.budget is not None
        listed = [model for model in models if model.server == OPENROUTER or model.vendor in MAKERS]
        ids = {model.name: entry["model_id"] for model in listed if (entry := self.catalog.entry_for(model))}
        new = [id_ for id_ in set(ids.values()) if id_ not in self._endpoints and self.live_catalog]
        with ThreadPoolExecutor(_FETCHES_AT_ONCE) as pool:
            self._endpoints |= zip(new, pool.map(list_endpoints, new), strict=True)

        def describe(model: Model) -> Model:
            hosts = self._endpoints.get(ids.get(model.name, ""), [])
            # Hosts' prices are needed only for a budget, or to find a maker's own.
            model = self.catalog.describe(
                model, hosts if is_capped or model.vendor else None, any_host=any_host
            )
            return model if model.vendor else replace(model, host_tags=host_tags(hosts) or model.host_tags)

        return [describe(model) if model in listed else model for model in models]

    def repriced(self, setup: Setup, *, any_host: bool = False) -> Setup:
        """Puts stored models at today's prices, which the budget needs. Their requests stay as they were."""
        own = {(entry.name, entry.model_id): entry.price for entry in self.file.panel}
        blank = [
            replace(m, price=own.get((m.name, m.model_id)), top_price=None, tiers=()) for m in setup.models
        ]
        models = (
            replace(model, price=now.price, top_price=now.top_price, tiers=now.tiers, host_tags=now.host_tags)
            if now.price
            else model
            for model, now in zip(setup.models, self.described(blank, setup, any_host=any_host), strict=True)
        )
        return replace(setup, models=tuple(models))

    def priced_anew(self, setup: Setup, model: Model) -> Model:
        """Prices a model again when no host serves it under its ceiling, as when the cheap hosts are barred."""
        vars(self).pop("live_catalog", None)
        self._endpoints.clear()
        return self.repriced(replace(setup, models=(model,)), any_host=True).models[0]


def _in_process(typed: str) -> Model:
    folder = Path(typed).expanduser()
    if not folder.is_dir():
        return Model(typed, typed)
    # A checkpoint that is trained further keeps its path, and must not get its old replies from the cache.
    changed = max((file.stat().st_mtime_ns for file in folder.iterdir()), default=0)
    return Model(typed, str(folder.resolve()), revision=str(changed))
