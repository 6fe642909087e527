"""Looking after a store: removing runs for good, and checking what is there."""

from toolreel_analysis.upkeep.choosing import Chosen, choose_runs
from toolreel_analysis.upkeep.pruning import Pruned, prune
from toolreel_analysis.upkeep.verifying import Problem, Verification, verify

__all__ = ["Chosen", "Problem", "Pruned", "Verification", "choose_runs", "prune", "verify"]
