"""The kinds of call. Each is defined once, in a module of this package, and listed here."""

from botwell.jobs.kinds.answer import Answer
from botwell.jobs.kinds.base import Kind
from botwell.jobs.kinds.explanation import Explanation
from botwell.jobs.kinds.probes import Identity, Verification
from botwell.jobs.kinds.question_writing import QuestionWriting
from botwell.jobs.kinds.review import Audit, Review

# In the order in which their progress is shown.
_ALL = Verification(), QuestionWriting(), Answer(), Review(), Identity(), Audit(), Explanation()
KINDS: dict[str, Kind] = {kind.name: kind for kind in _ALL}
CALL_NAMES = frozenset(name for kind in _ALL for name in (kind.name, *kind.follow_ups))
