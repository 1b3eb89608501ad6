"""Which of the catalogue's models are worth trying on a piece of work."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.models.catalog import Catalog, Entry, created
from botwell.models.prices import listed_cost
from botwell.record import ABILITIES, Ability, Model
from botwell.wording import dollars, grouped

INDEX_CREDIT = (
    "The index is the Intelligence Index of Artificial Analysis (artificialanalysis.ai), via OpenRouter."
)

_NOTICE = timedelta(days=180)  # A model that retires sooner is not worth moving to.
_NEW_DAYS = 60  # An older model with no index is not waiting for one.
_PLACES_A_VENDOR = 1 / 6  # of all the places, or twice that where few vendors have strong models
# This is in dollars, for one answer from every candidate. A first round of three questions then leaves most of $1
# for reviews and later rounds.
_FIELD_COST = 0.08
_WEAK = 0.5  # A model below this share of the highest index only fills a spare place, however cheap.
_NO_INDEX = -1.0  # It sorts below every real one.

_NO_FIXED_MODEL = re.compile(r":|^~|^openrouter/|^stealth/|-latest$")
_MODE = re.compile(r"-(?:fast|pro|low|medium|high|thinking|contributor|customtools|preview|exp)$")
_RELEASE = re.compile(r"-(?:\d{8}|\d{4}(?:-\d\d-\d\d)?|\d\d-\d\d(?:\d\d)?|preview)(?=-|$)")
# With no index to speak for a model, its id and description must not say that it is a trial or has one use.
_NARROW_ID = re.compile(r"code|search|agent|apply|audio|-exp\b|preview")
_NARROW_USE = re.compile(r"(?i)role-?play|translation model|-speciali[sz]ed|coding (?:agent )?model")


@dataclass(frozen=True)
class Workload:
    needs: frozenset[Ability]
    longest_prompt_tokens: int
    input_tokens: int  # of a usual answer
    output_tokens: int
    max_cost: float | None = None  # dollars per 1,000 answers


@dataclass(frozen=True)
class Candidate:
    model: Model
    why: str


@dataclass(frozen=True, eq=False)
class _Offer:
    model: Model
    entry: Entry
    index: float
    cost: float  # of a usual answer
    days_old: float

    @property
    def is_new(self) -> bool:
        return self.index == _NO_INDEX and self.days_old <= _NEW_DAYS

    @property
    def is_narrow(self) -> bool:
        description = str(self.entry.get("description"))
        words = _NARROW_ID.search(self.model.model_id) or _NARROW_USE.search(description)
        return self.index == _NO_INDEX and bool(words)


def discover(catalog: Catalog, count: int, work: Workload, today: date) -> list[Candidate]:
    """Returns up to `count` models, highest index first. Raises InputError where too few can do the work."""
    offers = sorted(
        _offers(catalog, work, today), key=lambda offer: (-offer.index, offer.days_old, offer.model.model_id)
    )
    able = [offer for offer in offers if not any(_unmet(offer, work))]
    distinct = _one_of_each(able)
    if len(distinct) < min(count, 2):
        unmet = Counter(need for offer in offers for need in _unmet(offer, work)).most_common(1)
        why = "".join(f" The need of {need} rules out {number} of {len(offers)}." for need, number in unmet)
        raise InputError(
            f"{'Only one' if able else 'No'} paid chat model in the catalogue can do this work.{why} "
            "Ease its needs, or name the models yourself."
        )
    floor = max(0, _WEAK * distinct[0].index)
    strong = _along_frontier([offer for offer in distinct if offer.index >= floor])
    # Models with no index go by their vendor: its highest index, else how many it has listed within a year.
    highest = {offer.model.maker: offer.index for offer in reversed(offers)}
    recent = Counter(offer.model.maker for offer in offers if offer.days_old <= 365)
    rest = sorted(
        (offer for offer in distinct if offer.index < floor),
        key=lambda offer: (
            -offer.index,
            offer.is_narrow,
            -highest[offer.model.maker],
            -recent[offer.model.maker],
        ),
    )
    chosen = sorted(
        _field(strong, rest, min(count, len(distinct))), key=lambda offer: (-offer.index, -offer.cost)
    )
    return [Candidate(offer.model, _why(offer, able)) for offer in chosen]


def _field(strong: list[_Offer], rest: list[_Offer], places: int) -> list[_Offer]:
    """Fills the places from several vendors, within the money for one answer from each. Both lists are best first."""
    chosen: list[_Offer] = []
    cheapest = sorted(strong or rest, key=_cost)
    # Where the work is expensive for any good model, there must still be room for more than the very cheapest.
    money = max(_FIELD_COST, 1.5 * sum(map(_cost, cheapest[:places])))

    def take(offers: list[_Offer], per_vendor: int, until: int = places) -> None:
        for offer in offers:
            kin = sum(other.model.maker == offer.model.maker for other in chosen)
            if len(chosen) < until and kin < per_vendor and offer not in chosen:
                # Enough must be left to fill the other places well, and no one model gets over half.
                field = list(dict.fromkeys([*chosen, offer, *cheapest]))[:places]
                if sum(map(_cost, field)) <= money and offer.cost <= money / 2:
                    chosen.append(offer)

    by_vendor = grouped((offer.model.maker, offer) for offer in rest if offer.is_new and not offer.is_narrow)
    new = [own[0] for own in by_vendor.values()]
    new_places, share = min(2, places // 4, len(new)), math.ceil(places * _PLACES_A_VENDOR)
    take(strong, share, places - new_places)
    take(new, share + 1, len(chosen) + new_places)
    weak = [offer for offer in rest if offer.index != _NO_INDEX]
    for offers, per_vendor in (strong, share), (strong, 2 * share), (weak, share), (rest, 1), (rest, share):
        take(offers, per_vendor)
    take(strong + rest, places)
    # Any places that are still free go to the cheapest, at any price.
    return list(dict.fromkeys(chosen + sorted(strong + rest, key=_cost)))[:places]


def _cost(offer: _Offer) -> float:
    return offer.cost


def _offers(catalog: Catalog, work: Workload, today: date) -> Iterator[_Offer]:
    """Yields the paid chat models, without routers, aliases and modes of other models."""
    for entry in catalog.chat_entries(today + _NOTICE):
        model_id = entry["model_id"].casefold()
        if _NO_FIXED_MODEL.search(model_id) or dig(entry, "architecture", "tokenizer") == "Router":
            continue
        model = catalog.describe(Model(entry["name"], entry["model_id"]))
        index = _NO_INDEX if model.quality_index is None else model.quality_index
        # "Pro" is a mode of some vendors' models, and a larger model of others', which has its own index.
        is_larger = model_id.endswith("-pro") and index != _NO_INDEX
        is_mode = _MODE.search(model_id) and catalog.lookup(_MODE.sub("", model_id)) and not is_larger
        cost = listed_cost(model, max(1, work.input_tokens), max(1, work.output_tokens))
        if cost and not is_mode:
            days_old = (today - date(1970, 1, 1)).days - created(entry) // 86_400
            yield _Offer(model, entry, index, cost, days_old)


def _unmet(offer: _Offer, work: Workload) -> Iterator[str]:
    """Yields each need of the work that the model does not meet."""
    model = offer.model
    yield from (f"taking {ABILITIES[need]}" for need in sorted(work.needs.difference(model.takes or ())))
    if work.longest_prompt_tokens + work.output_tokens > (model.context_length or math.inf):
        yield f"holding a prompt of {work.longest_prompt_tokens:,} tokens and its answer"
    if work.output_tokens > (model.max_output or math.inf):
        yield f"writing an answer of {work.output_tokens:,} tokens"
    if work.max_cost is not None and 1000 * offer.cost > work.max_cost:
        yield f"costing at most {dollars(work.max_cost, rough=True)} per 1,000 answers"


def _one_of_each(offers: list[_Offer]) -> list[_Offer]:
    """Keeps the first of each model's dated releases and listings."""
    kept, seen = [], set[str]()
    for offer in offers:
        undated = _RELEASE.sub("", offer.model.model_id)
        names = (undated, offer.model.revision, offer.entry.get("hugging_face_id"))
        own = {str(name).casefold() for name in names if name}
        if seen.isdisjoint(own):
            kept.append(offer)
        seen |= own
    return kept


def _shortfall(offer: _Offer, offers: list[_Offer]) -> float:
    """Returns how far its index is below the best at its price or less. The frontier has none."""
    return max(other.index for other in offers if other.cost <= offer.cost) - offer.index


def _along_frontier(rated: list[_Offer]) -> list[_Offer]:
    """Returns the frontier, ordered so that any first few span its prices, and then the models closest to it."""
    waiting = sorted(rated, key=lambda offer: (_shortfall(offer, rated), offer.cost))
    # Of those with one index, only the cheapest is kept.
    by_index = {offer.index: offer for offer in reversed(waiting) if not _shortfall(offer, rated)}
    frontier = list(by_index.values())
    spread = frontier[:1]

    def distance(offer: _Offer) -> float:
        return min(abs(math.log(offer.cost / other.cost)) for other in spread)

    for _ in frontier[1:]:
        spread.append(max(frontier, key=distance))
    return list(dict.fromkeys(spread + waiting))


def _why(offer: _Offer, able: list[_Offer]) -> str:
    if offer.index == _NO_INDEX:
        return "new, with no index yet" if offer.is_new else "no index, but it can do the work"
    if offer.index == able[0].index:
        return f"index {offer.index:g}, the highest of those that fit"
    if shortfall := _shortfall(offer, able):
        return f"index {offer.index:g}, {shortfall:.3g} below the best at its price or less"
    return f"index {offer.index:g}, unbeaten at its price or less"
