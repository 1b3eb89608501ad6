"""How many tokens a reply may have."""

from botwell.record import IN_PROCESS, OPENROUTER, Model, Settings

# Reasoning comes out of the limit, so it is generous. The second is for a reply that was cut off.
_LIMITS = {OPENROUTER: (16_000, 32_000), IN_PROCESS: (1_024, 4_096)}
_OTHER_SERVERS = (8_000, 16_000)
# Some reasoning models refuse a limit below their least budget for thought, 1,024.
_SHORT_REPLY = 2_048
_LEAST_TOKENS = 256
_BYTES_PER_TOKEN = 3


def token_limits(model: Model, kind: str, prompt_bytes: int, settings: Settings) -> list[int]:
    """The limits to try, smallest first. One that the user set is never exceeded."""
    chosen = (
        settings.max_tokens or model.params.get("max_tokens") or model.params.get("max_completion_tokens")
    )
    limits = [chosen] if chosen else list(_LIMITS.get(model.server, _OTHER_SERVERS))
    if kind == "verify" and not model.params:  # params may set a budget for thought that needs the room
        limits = [4 if model.server == IN_PROCESS else min(limits[0], _SHORT_REPLY)]
    ceiling = model.max_output or limits[-1]
    if model.context_length:
        ceiling = min(ceiling, max(_LEAST_TOKENS, model.context_length - prompt_bytes // _BYTES_PER_TOKEN))
    return sorted({min(limit, ceiling) for limit in limits})
