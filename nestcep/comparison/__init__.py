"""Many models: how effort is shared out, and the result."""

from nestcep.comparison.campaign import Campaign
from nestcep.comparison.growth import compare_family
from nestcep.comparison.result import Comparison, EvidenceComparison, VisitComparison
from nestcep.comparison.session import Session, run_session
from nestcep.verification.bridge import Bridge
from nestcep.verification.from_chains import evidence_from_chains
from nestcep.verification.rules import AGREEMENT, NEGLIGIBLE_ERRORS, NEGLIGIBLE_SHARE, disagreement, found_once
from nestcep.verification.settings import Settings
