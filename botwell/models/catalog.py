"""OpenRouter's catalogue: finding models in it, and what it says of them."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import Any

from botwell.loose_json import amount, clean, count, dig
from botwell.models.efforts import with_efforts
from botwell.models.prices import priced, read_price
from botwell.models.vendors import vendor_of
from botwell.ordering import in_turn
from botwell.record import OPENROUTER, Model
from botwell.record.setup import MAKERS, Ability
from botwell.wording import grouped

Entry = dict[str, Any]

_KEPT_FIELDS = (
    "canonical_slug",
    "context_length",
    "pricing",
    "description",
    "created",
    "expiration_date",
    "architecture",
    "top_provider",
    "reasoning",
    "hugging_face_id",
    "benchmarks",
    "supported_parameters",
)
_ROUTING_SUFFIXES = ("nitro", "floor", "exacto", "online")
_NOT_FOR_ANSWERS = re.compile(r"guard|safety|moderat|embed|rerank|classif|extract|\bocr\b", re.IGNORECASE)
# The listed price is often one discount host's. A cap at that price would leave a model no other to fall back on.
_HOSTS_ADMITTED = 3
_MARGIN_WITHOUT_HOSTS = 2  # times the listed price, where the hosts' own prices cannot be had


class Catalog:
    def __init__(self, listed: Iterable[Any] = ()) -> None:
        """Takes entries as OpenRouter lists them, or as a models file keeps them."""
        self.entries: dict[str, Entry] = {}
        for entry in listed:
            model_id = clean(dig(entry, "id") or dig(entry, "model_id"))
            if model_id and not model_id.endswith(":batch"):  # Those do not chat.
                kept = {field: entry[field] for field in _KEPT_FIELDS if field in entry}
                name = clean(entry.get("name")) or model_id
                self.entries[model_id.casefold()] = {"name": name, "model_id": model_id, **kept}

    def lookup(self, model_id: str) -> Entry | None:
        base, *suffixes = model_id.casefold().split(":")
        kept = (suffix for suffix in suffixes if suffix not in _ROUTING_SUFFIXES)
        return self.entries.get(":".join([base, *kept]))

    def matches(self, typed: str) -> list[str]:
        """Returns the ids that a user may mean: by id, else by id without vendor, else by name."""
        wanted = typed.casefold()
        if entry := self.lookup(typed):
            own = entry["model_id"]
            return [own + typed[len(own) :] if wanted.startswith(own.casefold()) else typed]
        by_id = [entry for key, entry in self.entries.items() if key.partition("/")[2] == wanted]
        by_name = [
            entry
            for entry in self.entries.values()
            if wanted in (entry["name"].casefold(), entry["name"].partition(": ")[2].casefold())
        ]
        return [entry["model_id"] for entry in by_id or by_name]

    def spellings(self) -> list[str]:
        ids = [entry["model_id"] for entry in self.entries.values()]
        return ids + [model_id.partition("/")[2] for model_id in ids]

    def successors(self, model_id: str) -> str:
        """Returns a sentence with the same vendor's closest models, newest first, led by a space; or nothing."""
        wanted = model_id.casefold()
        vendor = wanted.partition("/")[0]

        def closeness(entry: Entry) -> tuple[float, float]:
            # Without its version numbers, an id names a family.
            old, new = (re.sub(r"^.*/|[\d.]+", "", text) for text in (wanted, entry["model_id"]))
            return round(difflib.SequenceMatcher(None, old, new).ratio(), 1), created(entry)

        kin = [entry for key, entry in self.entries.items() if key.startswith(f"{vendor}/") and key != wanted]
        likely = [entry["model_id"] for entry in sorted(kin, key=closeness, reverse=True)[:3]]
        return f" Likely successors: {', '.join(likely)}." if likely else ""

    def chat_entries(self, day: date) -> list[Entry]:
        """Returns the models that answer in text and are still to be served on that day, newest first."""
        return [
            entry
            for entry in sorted(self.entries.values(), key=created, reverse=True)
            if dig(entry, "architecture", "output_modalities") in (["text"], None)
            and str(entry.get("expiration_date") or "9999") >= day.isoformat()
            and not _NOT_FOR_ANSWERS.search(entry["model_id"])
        ]

    def free_chat_models(self) -> list[Model]:
        """Returns the free models, newest first, with the vendors taking turns."""
        models = (Model(entry["name"], entry["model_id"]) for entry in self.chat_entries(date.today()))
        free = (model for model in models if model.model_id.endswith(":free"))
        return in_turn(grouped((model.maker, model) for model in free).values())

    def entry_for(self, model: Model) -> Entry | None:
        return self.lookup(model.model_id) if model.server == OPENROUTER else self._same_model(model)

    def describe(self, model: Model, endpoints: list[Any] | None = None, *, any_host: bool = False) -> Model:
        """Returns the model with its listed price, limits and efforts. A price that the user gave stands.

        With `endpoints`, which list its hosts and may be empty, it gets a ceiling for a budget too.
        """
        entry = self.entry_for(model)
        if entry is None:
            return model
        index = amount(dig(entry, "benchmarks", "artificial_analysis", "intelligence_index"))
        model = with_efforts(replace(model, quality_index=index, takes=_takes(entry)), entry.get("reasoning"))
        if model.server != OPENROUTER:
            return model if model.price else priced(model, _makers_pricing(model, entry, endpoints or []))
        model = replace(
            model,
            context_length=model.context_length or count(entry.get("context_length")),
            revision=clean(entry.get("canonical_slug")) or "",
            max_output=count(dig(entry, "top_provider", "max_completion_tokens")),
        )
        if model.price:
            return model
        hosts = _pricings(endpoints or [])
        cheapest = _pricings(_standard(endpoints or []))[:_HOSTS_ADMITTED]
        # Routing of the user's own may shut the cheap hosts out.
        admitted = hosts if any_host or "provider" in model.params else cheapest
        margin = _MARGIN_WITHOUT_HOSTS if endpoints is not None and not hosts else 1
        return priced(model, entry.get("pricing"), admitted, margin)

    def _same_model(self, model: Model) -> Entry | None:
        """Returns the one entry that is this vendor's model. A host of other makers' models sets its own prices."""
        if not (maker := MAKERS.get(model.vendor)):
            return None
        model_id = model.model_id.casefold().removeprefix("models/")
        if family := vendor_of(model).aliases.get(model_id):
            kin = (entry for key, entry in self.entries.items() if re.fullmatch(f"{maker}/{family}", key))
            if newest := max(kin, key=created, default=None):
                return newest
        wanted = f"{maker}/{model_id}"
        same = (
            entry for entry in self.entries.values() if wanted.replace(".", "-") in _vendor_spellings(entry)
        )
        matches = [self.entries[wanted]] if wanted in self.entries else list(same)
        return matches[0] if len(matches) == 1 else None


def _takes(entry: Entry) -> tuple[Ability, ...] | None:
    """Returns None unless the entry has both lists, since what is not named counts as missing."""
    inputs, parameters = dig(entry, "architecture", "input_modalities"), entry.get("supported_parameters")
    if not (inputs and parameters and isinstance(inputs, list) and isinstance(parameters, list)):
        return None
    names: dict[Ability, str] = {"image": "image", "pdf": "file", "tools": "tools"}
    return tuple(ability for ability, name in names.items() if name in (*inputs, *parameters))


def host_tags(endpoints: Iterable[Any]) -> dict[str, str]:
    """Maps each host's name to the tag of its endpoint or, where it has several, to the part that they share."""
    standard = (host for host in _standard(endpoints) if host.get("provider_name") and host.get("tag"))
    tags = grouped((str(host["provider_name"]), str(host["tag"])) for host in standard)
    return {name: own[0].partition("/")[0] if len(set(own)) > 1 else own[0] for name, own in tags.items()}


def _standard(endpoints: Iterable[Entry]) -> list[Entry]:
    """Leaves out flex and priority endpoints, which serve only the calls that ask for them."""
    return [host for host in endpoints if host.get("service_tier") in (None, "default")]


def _pricings(endpoints: Iterable[Entry]) -> list[Any]:
    """Returns the hosts' pricings, cheapest first."""
    pricings = (host.get("pricing") for host in endpoints)
    found = [
        (price.prompt + price.completion, pricing) for pricing in pricings if (price := read_price(pricing))
    ]
    return [pricing for _, pricing in sorted(found, key=lambda pair: pair[0])]


def _makers_pricing(model: Model, entry: Entry, endpoints: list[Entry]) -> Any:
    """Returns the maker's own pricing, or None where it cannot be told from a reseller's."""
    vendor = vendor_of(model)
    if own := _pricings(host for host in _standard(endpoints) if host.get("provider_name") == vendor.host):
        return own[-1]
    return None if vendor.is_resold or entry.get("hugging_face_id") else entry.get("pricing")


def _vendor_spellings(entry: Entry) -> list[str]:
    """Lists a model's ids as vendors write them: 4-5 for 4.5, and perhaps the date that ends its canonical slug."""
    plain = entry["model_id"].casefold().replace(".", "-")
    dated = re.search(r"-(\d{4})-?(\d\d)-?(\d\d)$", str(entry.get("canonical_slug")))
    return [plain, *(f"{plain}-{dash.join(dated.groups())}" for dash in ("", "-") if dated)]


def created(entry: Entry) -> float:
    return amount(entry.get("created")) or 0.0
