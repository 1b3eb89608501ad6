"""What a run consists of: its setup, and the calls of its journal."""

from botwell.record.calls import TOO_SMALL, Call, Failure, FailureKind, Job, Key, Phase, Stored, answer_hash
from botwell.record.messages import Attachment, Message, ToolCall
from botwell.record.rounds import Round, Stop
from botwell.record.setup import (
    ANSWER_FORM_PARAMS,
    DEFAULT_MARGIN,
    EMPATHY_DOMAIN,
    FORMAT_VERSION,
    IN_PROCESS,
    OPENROUTER,
    TIME_FORMAT,
    Assignments,
    Check,
    Contestant,
    Domain,
    Model,
    Price,
    Question,
    Run,
    Settings,
    Setup,
    Source,
    Tier,
    jobs_for,
)

__all__ = [
    "ANSWER_FORM_PARAMS", "DEFAULT_MARGIN", "EMPATHY_DOMAIN", "FORMAT_VERSION", "IN_PROCESS", "OPENROUTER",
    "TIME_FORMAT", "TOO_SMALL", "Assignments", "Attachment", "Call", "Check", "Contestant", "Domain", "Failure",
    "FailureKind", "Job", "Key", "Message", "Model", "Phase", "Price", "Question", "Round", "Run", "Settings",
    "Setup", "Source", "Stop", "Stored", "Tier", "ToolCall", "answer_hash", "jobs_for",
]  # fmt: skip
