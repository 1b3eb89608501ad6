"""What decides a run's rounds. A policy is a function of the record, and only assigns work."""

from botwell.engine.policies.base import Policy
from botwell.engine.policies.classic import Classic
from botwell.engine.policies.race import Race

POLICIES: dict[str, Policy] = {policy.defaults.policy: policy for policy in (Classic(), Race())}
