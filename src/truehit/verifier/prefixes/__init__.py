"""Providers' prefix caches: their rules, a gate that sends requests in a cheap order, and a model of them."""

from truehit.verifier.prefixes.rules import RULES, PrefixRules, rules_for
from truehit.verifier.prefixes.simulated import SimulatedPrefixCache
from truehit.verifier.prefixes.warmer import PrefixWarmer, Turn, chunks

__all__ = ["RULES", "PrefixRules", "PrefixWarmer", "SimulatedPrefixCache", "Turn", "chunks", "rules_for"]
