"""Says of two runs' outputs whether they are the same, changed, or not known to be either."""

from farm.analysis.outputs.comparison import OutputComparison, compare_outputs, empty_outputs, varying_outputs
from farm.analysis.outputs.saved import Outputs, load_outputs

__all__ = ["OutputComparison", "Outputs", "compare_outputs", "empty_outputs", "load_outputs", "varying_outputs"]
