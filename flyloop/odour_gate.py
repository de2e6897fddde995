"""The odour gate, under the name by which the manual imports it."""

from .analysis.odour_gate import Criterion, odour_gate

__all__ = ["Criterion", "odour_gate"]
