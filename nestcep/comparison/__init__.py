"""Many models: how effort is shared out, and the result."""

from nestcep.comparison.campaign import Campaign
from nestcep.comparison.growth import compare_family
from nestcep.comparison.result import Comparison, EvidenceComparison, VisitComparison
from nestcep.comparison.session import Session, run_session
from nestcep.verification.rules import AGREEMENT, disagreement, found_once
from nestcep.verification.settings import Settings
from nestcep.verification.stepped import Weights, bridge, stepped_evidence
