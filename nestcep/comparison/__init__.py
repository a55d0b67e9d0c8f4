"""Many models: how effort is shared out, and the result."""

from nestcep.comparison.growth import compare_family
from nestcep.comparison.result import Comparison, EvidenceComparison, VisitComparison
from nestcep.comparison.session import Session, run_session
from nestcep.verification.settings import Settings
