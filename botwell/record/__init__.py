"""What a run consists of: its setup, and the calls of its journal."""

# Every name that is imported here is offered to the rest of the package.
# mypy: implicit-reexport
# ruff: noqa: F401

from botwell.record.calls import (
    SERVER_ENDINGS,
    TOO_SMALL,
    Assessment,
    Call,
    CheckResult,
    Citations,
    Failure,
    FailureKind,
    FinalAnswer,
    Grade,
    Job,
    Key,
    Phase,
    Stored,
    Turn,
    answer_hash,
)
from botwell.record.messages import Attachment, Message, OutputSchema, Tool, ToolCall, ToolChoice
from botwell.record.questions import Check, Domain, Question, Source
from botwell.record.rounds import Round, Stop
from botwell.record.search import Rewrite, Search, Trial
from botwell.record.setup import (
    ABILITIES,
    ANSWER_FORM_PARAMS,
    APP,
    CHECKS,
    CHECKS_MODEL,
    DEFAULT_MARGIN,
    EMPATHY_DOMAIN,
    FORMAT_VERSION,
    FUNCTION,
    IN_PROCESS,
    OPENROUTER,
    TIME_FORMAT,
    TOOLS,
    TOOLS_MODEL,
    Ability,
    Assignments,
    Contestant,
    Model,
    Price,
    Privacy,
    Run,
    Settings,
    Setup,
    Tier,
    check_job,
    jobs_for,
    role_for,
)
