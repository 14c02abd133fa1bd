"""The layer of each call, from the names of the parameters around it.

An export's scopes mislead: an op that many layers share has the scope of the first. The name of a parameter
is always true. So a call that applies a weight is an *anchor*, in that weight's layer, and any other call
is placed by the anchors before and after it.
"""

from .paths import GRADIENT, block_of, holders, pattern_of
from .placing import layers_in
from .results import results_in

__all__ = ["GRADIENT", "block_of", "holders", "layers_in", "pattern_of", "results_in"]
