"""The options that each command takes. It imports nothing heavy."""

from botwell.engine.spec import FILES, GRADING, OPTIONS, PACE, SPENDING, VERDICT

_PLACE = ("config", "into")
_LIMITS = ("baseline", "margin", "max_latency", "max_cost")
_SERVER = ("models_file", "base_url", "api_key_env")

GATE = tuple(name for name in OPTIONS if name != "task")
RUN = tuple(name for name in GATE if name not in ("against", "junit", "summary"))
REPORT = (*_PLACE, *_LIMITS, "quotient", "weights", "output", "no_charts")
COMPARE = (*_PLACE, "margin")
RESUME = (
    *(name for name, option in OPTIONS.items() if option.group in (PACE, FILES)),
    *(*_LIMITS, *_SERVER, "questions", "app", "tools", "explain", "no_explain"),
    *("budget", "dry_run", "yes", "max_tokens", "no_cache", "junit", "summary"),
)
REGRADE = (
    *(name for name, option in OPTIONS.items() if option.group in (GRADING, VERDICT, SPENDING, PACE, FILES)),
    *(*_SERVER, "local", "self_grading", "quotient", "weights"),
)
