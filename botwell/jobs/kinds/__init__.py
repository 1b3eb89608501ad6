"""The kinds of job. Each is defined once, in a module of this package, and listed here."""

from botwell.jobs.kinds.answer import Answer
from botwell.jobs.kinds.audit import Audit
from botwell.jobs.kinds.base import Kind
from botwell.jobs.kinds.notes import Notes
from botwell.jobs.kinds.probes import Identity, Verification
from botwell.jobs.kinds.questions import DocumentWriting, FactsWriting, QuestionWriting
from botwell.jobs.kinds.review import Review
from botwell.jobs.kinds.review_summary import ReviewSummary
from botwell.jobs.kinds.simulated_user import Opening

# In the order in which their progress is shown.
_ALL = (
    Verification(),
    FactsWriting(),
    DocumentWriting(),
    QuestionWriting(),
    Opening(),
    Answer(),
    Notes(),
    Review(),
    Identity(),
    Audit(),
    ReviewSummary(),
)
KINDS: dict[str, Kind] = {kind.name: kind for kind in _ALL}
