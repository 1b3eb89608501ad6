"""What decides a run's rounds. A policy is a function of the record, and only assigns work."""

from botwell.policies.base import Policy
from botwell.policies.classic import Classic, Gate, Regrade
from botwell.policies.improve import Improve
from botwell.policies.race import Race

POLICIES: dict[str, Policy] = {
    policy.defaults.policy: policy for policy in (Classic(), Race(), Gate(), Regrade(), Improve())
}
