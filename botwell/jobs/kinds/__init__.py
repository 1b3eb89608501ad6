"""Lists the kinds of job. Each is defined once, in a module of this package."""

from botwell.jobs.kinds.answer import Answering, Checking
from botwell.jobs.kinds.audit import Auditing
from botwell.jobs.kinds.base import Kind
from botwell.jobs.kinds.conversation import Opening
from botwell.jobs.kinds.probes import Identity, Verification
from botwell.jobs.kinds.questions import DocumentWriting, FactsWriting, QuestionWriting
from botwell.jobs.kinds.review import NoteWriting, Reviewing
from botwell.jobs.kinds.review_summary import SummaryWriting
from botwell.jobs.kinds.rewrite import Rewriting

# Progress shows them in this order.
_ALL = (
    Verification(),
    FactsWriting(),
    DocumentWriting(),
    QuestionWriting(),
    Opening(),
    Answering(),
    Checking(),
    NoteWriting(),
    Reviewing(),
    Rewriting(),
    Identity(),
    Auditing(),
    SummaryWriting(),
)
KINDS: dict[str, Kind] = {kind.name: kind for kind in _ALL}
