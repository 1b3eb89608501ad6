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
from botwell.wording import counted, dollars

INDEX_CREDIT = (
    "The index is the Intelligence Index of Artificial Analysis (artificialanalysis.ai), via OpenRouter."
)

_NOTICE = timedelta(days=180)  # a model that retires sooner is not worth moving to
_NEW_DAYS = 60  # an older model with no index is not waiting for one
_PLACES_A_VENDOR = 1 / 6  # of all the places, or twice that where few vendors have strong models
# Dollars for one answer from every candidate. A first round of three questions then leaves most of $1 for reviews
# and later rounds.
_FIELD_COST = 0.08
_WEAK = 0.5  # of the highest index: a model below it only fills a spare place, however cheap

_NO_FIXED_MODEL = re.compile(r":|^~|^openrouter/|^stealth/|-latest$")
_MODE = re.compile(r"-(?:fast|pro|low|medium|high|thinking|contributor|customtools|preview|exp)$")
_RELEASE = re.compile(r"-(?:\d{8}|\d{4}(?:-\d\d-\d\d)?|\d\d-\d\d(?:\d\d)?|preview)(?=-|$)")
# With no index to speak for a model, its id and description must not say that it is a trial or has one use.
_NARROW_ID = re.compile(r"code|search|agent|apply|audio|-exp\b|preview")
_NARROW_USE = re.compile(
    r"role-?play|translation model|-speciali[sz]ed|coding (?:agent )?model", re.IGNORECASE
)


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
    cost: float  # of a usual answer
    days_old: float

    @property
    def index(self) -> float:
        """Returns the quality index, or a figure below every real one where there is none."""
        return -1.0 if self.model.quality_index is None else self.model.quality_index

    @property
    def has_index(self) -> bool:
        return self.model.quality_index is not None

    @property
    def is_new(self) -> bool:
        return not self.has_index and self.days_old <= _NEW_DAYS

    @property
    def is_narrow(self) -> bool:
        if self.has_index:
            return False
        description = str(self.entry.get("description"))
        return bool(_NARROW_ID.search(self.model.model_id) or _NARROW_USE.search(description))


def discover(catalog: Catalog, count: int, work: Workload, today: date) -> list[Candidate]:
    """Returns up to `count` models, highest index first. Raises InputError where too few can do the work."""
    offers = list(_offers(catalog, work, today))
    able = [offer for offer in offers if not any(_unmet(offer, work))]
    distinct = _one_of_each(able)
    if len(distinct) < min(count, 2):
        raise InputError(_shortage(offers, len(distinct), work))
    vendors = _vendors_in_order(offers)
    floor = _WEAK * max(0, *(offer.index for offer in distinct))
    strong = _along_frontier([offer for offer in distinct if offer.index >= floor])
    rest = sorted(
        (offer for offer in distinct if offer.index < floor),
        key=lambda offer: (-offer.index, offer.is_narrow, vendors.index(offer.model.maker), offer.days_old),
    )
    new = [offer for offer in rest if offer.is_new and not offer.is_narrow]
    field = _Field(min(count, len(distinct)), strong or rest)
    new_places, share = min(2, count // 4), math.ceil(count * _PLACES_A_VENDOR)
    field.take(strong, share, count - min(new_places, len(new)))
    for _ in range(new_places):
        field.take([offer for offer in new if not field.has_newcomer_of(offer.model.maker)], share + 1, 1)
    weak = [offer for offer in rest if offer.has_index]
    for group, per_vendor in (strong, share), (strong, 2 * share), (weak, share), (rest, 1), (rest, share):
        field.take(group, per_vendor, count)
    field.fill([*strong, *rest])
    chosen = sorted(field.chosen, key=lambda offer: (-offer.index, -offer.cost))
    return [Candidate(offer.model, _why(offer, able)) for offer in chosen]


class _Field:
    """Holds the places, and the money for one answer from each."""

    def __init__(self, places: int, preferred: list[_Offer]) -> None:
        self.chosen: list[_Offer] = []
        self._places = places
        self._cheapest = sorted(preferred, key=lambda offer: offer.cost)
        # Where the work is expensive for any good model, there must still be room for more than the very cheapest.
        self._money = max(_FIELD_COST, 1.5 * sum(offer.cost for offer in self._cheapest[:places]))

    def take(self, offers: list[_Offer], per_vendor: int, most: int) -> None:
        """Takes at most so many of the offers, in their order."""
        until = min(self._places, len(self.chosen) + most)
        for offer in offers:
            if len(self.chosen) >= until:
                break
            kin = sum(other.model.maker == offer.model.maker for other in self.chosen)
            if kin < per_vendor and offer not in self.chosen and self._affords(offer):
                self.chosen.append(offer)

    def fill(self, offers: list[_Offer]) -> None:
        """Fills the remaining places from any vendor, and at last at any price."""
        self.take(offers, self._places, self._places)
        others = sorted((offer for offer in offers if offer not in self.chosen), key=lambda offer: offer.cost)
        self.chosen += others[: self._places - len(self.chosen)]

    def has_newcomer_of(self, maker: str) -> bool:
        return any(offer.is_new and offer.model.maker == maker for offer in self.chosen)

    def _affords(self, offer: _Offer) -> bool:
        """Enough must be left to fill the other places well, and no one model gets over half."""
        taken = [*self.chosen, offer]
        later = [other for other in self._cheapest if other not in taken][: self._places - len(taken)]
        return sum(other.cost for other in taken + later) <= self._money and offer.cost <= self._money / 2


def _offers(catalog: Catalog, work: Workload, today: date) -> Iterator[_Offer]:
    """Yields the paid chat models that stand for themselves alone."""
    for entry in catalog.chat_entries(today + _NOTICE):
        model_id = entry["model_id"].casefold()
        if _NO_FIXED_MODEL.search(model_id) or dig(entry, "architecture", "tokenizer") == "Router":
            continue
        model = catalog.describe(Model(entry["name"], entry["model_id"]))
        if mode := _MODE.search(model_id):
            # "Pro" is a mode of some vendors' models, and a larger model of others', which has its own index.
            is_larger = mode[0] == "-pro" and model.quality_index is not None
            if catalog.lookup(model_id[: mode.start()]) and not is_larger:
                continue
        if cost := listed_cost(model, max(1, work.input_tokens), max(1, work.output_tokens)):
            yield _Offer(model, entry, cost, (today - date(1970, 1, 1)).days - created(entry) // 86_400)


def _unmet(offer: _Offer, work: Workload) -> Iterator[str]:
    model = offer.model
    yield from (f"taking {ABILITIES[need]}" for need in sorted(work.needs) if need not in (model.takes or ()))
    if work.longest_prompt_tokens + work.output_tokens > (model.context_length or math.inf):
        yield f"holding a prompt of {counted(work.longest_prompt_tokens, 'token')} and its answer"
    if work.output_tokens > (model.max_output or math.inf):
        yield f"writing an answer of {counted(work.output_tokens, 'token')}"
    if work.max_cost is not None and 1000 * offer.cost > work.max_cost:
        yield f"costing at most {dollars(work.max_cost, rough=True)} per 1,000 answers"


def _shortage(offers: list[_Offer], able: int, work: Workload) -> str:
    unmet = Counter(need for offer in offers for need in _unmet(offer, work))
    start = f"{'Only one' if able else 'No'} paid chat model in the catalogue can do this work."
    if not unmet:
        return f"{start} Name the models yourself."
    need, number = unmet.most_common(1)[0]
    return f"{start} The need of {need} rules out {number:,} of {len(offers):,}. Ease it, or name the models yourself."


def _one_of_each(offers: list[_Offer]) -> list[_Offer]:
    """Keeps one of each model's dated releases and listings: that with the highest index, else the newest."""
    kept, seen = [], set[str]()
    for offer in sorted(offers, key=lambda offer: (-offer.index, offer.days_old, offer.model.model_id)):
        undated = _RELEASE.sub("", offer.model.model_id.casefold())
        names = (undated, offer.entry.get("canonical_slug"), offer.entry.get("hugging_face_id"))
        own = {str(name).casefold() for name in names if name}
        if seen.isdisjoint(own):
            kept.append(offer)
        seen |= own
    return kept


def _vendors_in_order(offers: list[_Offer]) -> list[str]:
    """Orders the vendors by their highest index, else by how many models they have listed within a year."""
    recent = Counter(offer.model.maker for offer in offers if offer.days_old <= 365)
    ranked = sorted(offers, key=lambda offer: (-offer.index, -recent[offer.model.maker], offer.model.maker))
    return list(dict.fromkeys(offer.model.maker for offer in ranked))


def _shortfall(offer: _Offer, offers: list[_Offer]) -> float:
    """Returns how far its index is below the best at its price or less. The frontier has none."""
    return max(other.index for other in offers if other.cost <= offer.cost) - offer.index


def _along_frontier(rated: list[_Offer]) -> list[_Offer]:
    """Returns the frontier, ordered so that any first few span its prices, and then the models closest to it."""
    waiting = sorted(rated, key=lambda offer: (_shortfall(offer, rated), offer.cost))
    # Of those with one index, only the cheapest.
    by_index = {offer.index: offer for offer in reversed(waiting) if not _shortfall(offer, rated)}
    frontier = list(by_index.values())
    spread = frontier[:1]

    def distance(offer: _Offer) -> float:
        return min(abs(math.log(offer.cost / other.cost)) for other in spread)

    while rest := [offer for offer in frontier if offer not in spread]:
        spread.append(max(rest, key=distance))
    return spread + [offer for offer in waiting if offer not in spread]


def _why(offer: _Offer, able: list[_Offer]) -> str:
    if offer.is_new:
        return "new, with no index yet"
    if not offer.has_index:
        return "no index, but it can do the work"
    if offer.index == max(other.index for other in able):
        return f"index {offer.index:g}, the highest of those that fit"
    if shortfall := _shortfall(offer, able):
        return f"index {offer.index:g}, {shortfall:.3g} below the best at its price or less"
    return f"index {offer.index:g}, unbeaten at its price or less"
