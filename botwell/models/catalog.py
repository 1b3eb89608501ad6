"""OpenRouter's catalogue: finding models in it, and what it says of them."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import Any

from botwell.loose_json import amount, clean, count, dig
from botwell.models.efforts import with_calmer_grading, with_lowest_effort
from botwell.ordering import in_turn
from botwell.record import OPENROUTER, Model, Price
from botwell.record.setup import MAKERS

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
)
_ROUTING_SUFFIXES = ("nitro", "floor", "exacto", "online")
_NOT_FOR_ANSWERS = re.compile(r"guard|safety|moderat|embed|rerank|classif|extract|\bocr\b", re.IGNORECASE)
_LONG_PROMPT_TOKENS = 32_000  # price tiers that begin beyond this are out of a review's reach


class Catalog:
    def __init__(self, listed: Iterable[Any] = ()) -> None:
        """Takes entries as OpenRouter lists them, or as a models file keeps them."""
        self.entries: dict[str, Entry] = {}
        for entry in listed:
            model_id = clean(dig(entry, "id") or dig(entry, "model_id"))
            if model_id and not model_id.endswith(":batch"):  # those do not chat
                kept = {field: entry[field] for field in _KEPT_FIELDS if field in entry}
                name = clean(entry.get("name")) or model_id
                self.entries[model_id.casefold()] = {"name": name, "model_id": model_id, **kept}

    def lookup(self, model_id: str) -> Entry | None:
        base, *suffixes = model_id.casefold().split(":")
        return self.entries.get(
            ":".join([base, *(part for part in suffixes if part not in _ROUTING_SUFFIXES)])
        )

    def matches(self, typed: str) -> list[str]:
        """The ids that a user may mean: by id, else by id without vendor, else by name."""
        if entry := self.lookup(typed):
            return [entry["model_id"] + typed[len(entry["model_id"]) :] if _starts(typed, entry) else typed]
        wanted = typed.casefold()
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
        """A sentence with the same vendor's closest models, newest first, led by a space; or nothing."""
        vendor, _, family = model_id.casefold().partition("/")
        wanted = _without_numbers(family)

        def closeness(entry: Entry) -> tuple[float, float]:
            other = _without_numbers(entry["model_id"].partition("/")[2])
            return round(difflib.SequenceMatcher(None, wanted, other).ratio(), 1), _created(entry)

        kin = [entry for key, entry in self.entries.items() if key.startswith(f"{vendor}/")]
        ids = [entry["model_id"] for entry in sorted(kin, key=closeness, reverse=True)]
        likely = [other for other in ids if other != model_id][:3]
        return f" Likely successors: {', '.join(likely)}." if likely else ""

    def free_chat_models(self) -> list[Model]:
        """Newest first, with each vendor's first before any vendor's second."""
        by_vendor: dict[str, list[Model]] = {}
        for entry in sorted(self.entries.values(), key=_created, reverse=True):
            model_id = entry["model_id"]
            writes_text = dig(entry, "architecture", "output_modalities") in (["text"], None)
            expired = str(entry.get("expiration_date") or "9999") < date.today().isoformat()
            if (
                model_id.endswith(":free")
                and writes_text
                and not expired
                and not _NOT_FOR_ANSWERS.search(model_id)
            ):
                by_vendor.setdefault(model_id.partition("/")[0], []).append(Model(entry["name"], model_id))
        return in_turn(by_vendor.values())

    def describe(self, model: Model) -> Model:
        """The model with its listed price and limits. A price or an effort that the user gave stands."""
        entry = self.lookup(model.model_id)
        if entry is None:
            return model
        return replace(
            with_calmer_grading(_priced(model, entry), entry.get("reasoning")),
            context_length=model.context_length or count(entry.get("context_length")),
            max_output=count(dig(entry, "top_provider", "max_completion_tokens")),
        )

    def estimated(self, model: Model) -> Model:
        """A model on its maker's own API, with OpenRouter's price for it where the match is certain."""
        entry = self._same_model(model)
        return _priced(model, entry) if entry else model

    def grading_cheaply(self, model: Model) -> Model:
        """The model, grading at the lowest effort that it supports, unless the user chose one for reviews."""
        entry = self.lookup(model.model_id) if model.server == OPENROUTER else self._same_model(model)
        return with_lowest_effort(model, dig(entry, "reasoning"))

    def _same_model(self, model: Model) -> Entry | None:
        """The one entry that is this vendor's model. A host of other makers' models sets its own prices."""
        if not (maker := MAKERS.get(model.vendor)):
            return None
        wanted = f"{maker}/{model.model_id.casefold().removeprefix('models/')}"
        if entry := self.entries.get(wanted):
            return entry
        same = [entry for entry in self.entries.values() if _undotted(wanted) in _vendor_spellings(entry)]
        return same[0] if len(same) == 1 else None


def _priced(model: Model, entry: Entry) -> Model:
    return replace(
        model,
        price=model.price or _price(entry.get("pricing")),
        top_price=None if model.price else _top_price(entry.get("pricing")),
        reasons=bool(entry.get("reasoning")),
    )


def _undotted(model_id: str) -> str:
    return model_id.casefold().replace(".", "-")


def _vendor_spellings(entry: Entry) -> list[str]:
    """Vendors write 4-5 for OpenRouter's 4.5, and may add the date that ends its canonical slug."""
    plain = _undotted(entry["model_id"])
    dated = re.search(r"-(\d{4})-?(\d\d)-?(\d\d)$", str(entry.get("canonical_slug")))
    return [plain, *(f"{plain}-{dash.join(dated.groups())}" for dash in ("", "-") if dated)]


def _starts(typed: str, entry: Entry) -> bool:
    return typed.casefold().startswith(entry["model_id"].casefold())


def _created(entry: Entry) -> float:
    return amount(entry.get("created")) or 0.0


def _without_numbers(text: str) -> str:
    return re.sub(r"[\d.]+", "", text.casefold())


def _price(pricing: Any) -> Price | None:
    """None for a router's '-1', which stands for no fixed price."""
    prompt, completion = amount(dig(pricing, "prompt")), amount(dig(pricing, "completion"))
    if prompt is None or completion is None:
        return None
    return Price(prompt, completion, amount(dig(pricing, "request")) or 0.0)


def _top_price(pricing: Any) -> Price | None:
    base, overrides = _price(pricing), dig(pricing, "overrides")
    if base is None:
        return None
    tiers = [pricing, *(overrides if isinstance(overrides, list) else [])]
    reachable = [tier for tier in tiers if (count(dig(tier, "min_prompt_tokens")) or 0) < _LONG_PROMPT_TOKENS]

    def dearest(*fields: str) -> float:
        return max(amount(dig(tier, field)) or 0.0 for tier in reachable for field in fields)

    top = Price(
        dearest("prompt", "input_cache_write"), dearest("completion", "internal_reasoning"), base.request
    )
    return None if top == base else top
