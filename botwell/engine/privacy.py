"""Who gets a run's text, and whether its privacy setting can be enforced there."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from botwell.errors import InputError
from botwell.loose_json import dig
from botwell.providers.servers import address, is_local
from botwell.record import OPENROUTER, Model, Privacy, Setup
from botwell.scheduler.progress import ProgressReporter
from botwell.wording import grouped, listed

_HOSTS: dict[Privacy, str] = {
    "no-training": "OpenRouter's hosts that do not train on it",
    "zero-retention": "OpenRouter's hosts that keep none of it",
    "any": "any of OpenRouter's hosts, which may keep it and train on it",
}
_MOST_NAMES = 30


def privacy_of_panel(panel: Iterable[Model]) -> Privacy | None:
    """A models file that asks for zero retention in every entry asks it for the whole run."""
    asks = {dig(model.params, "provider", "zdr") is True for model in panel if not is_local(model)}
    return "zero-retention" if asks == {True} else None


def with_stored_privacy(setup: Setup) -> Setup:
    """Stores a default that protects the user's text, so that the runs which are derived from this one keep it."""
    if setup.privacy == "any":
        return setup
    return replace(setup, settings=replace(setup.settings, privacy=setup.privacy))


def uses_plugins(setup: Setup, model: Model) -> bool:
    """Tells whether the user has turned on a search or another of OpenRouter's plugins for the model."""
    answering = (name for c in setup.contestants if c.model == model.name for name in c.params)
    fields = {*model.params, *model.grading_params, *answering}
    return ":online" in model.model_id or bool(fields & {"plugins", "web_search_options"})


def check_privacy(setup: Setup, called: Sequence[Model], reporter: ProgressReporter) -> None:
    """Says in one line who gets the text. Raises InputError where zero retention cannot be enforced."""
    local = [model for model in called if is_local(model)]
    remote = [model for model in called if model not in local]
    routed = [model.name for model in remote if model.server == OPENROUTER]
    unenforced = grouped((place, model.name) for model in remote if (place := _unenforced_at(setup, model)))
    places = [f"{place} ({listed(names, _MOST_NAMES)})" for place, names in unenforced.items()]
    if places and setup.privacy == "zero-retention":
        raise InputError(
            f"Zero retention cannot be enforced at {listed(places)}. Use OpenRouter without plugins, or a local "
            "server. If you trust their terms, give --privacy no-training."
        )
    receivers = [
        routed and f"{_HOSTS[setup.privacy]} ({listed(routed, _MOST_NAMES)})",
        places and f"{listed(places)}, where their own terms apply and --privacy cannot be enforced",
        local and f"your own machine or network ({listed((model.name for model in local), _MOST_NAMES)})",
    ]
    if any(receivers) and (setup.has_own_text or setup.privacy != "any"):
        reporter.say(f"Your text goes to {'; and to '.join(map(str, filter(None, receivers)))}.")


def _unenforced_at(setup: Setup, model: Model) -> str | None:
    """Names whoever gets a remote model's calls without being bound by the privacy setting."""
    if model.server != OPENROUTER:
        return urlsplit(address(model)).hostname
    return "OpenRouter's plugins" if uses_plugins(setup, model) else None
