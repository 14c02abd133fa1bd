"""True classes beside predicted and sampled ones."""

import numpy as np
from opvm import ops
from support.worked import covers, gives, tensor


@covers("ConfusionMatrix")
def test_a_confusion_matrix_has_a_row_for_each_label():
    labels, predictions = tensor([0, 0, 1, 0], "int32"), tensor([1, 1, 1, 0], "int32")
    gives(ops.ConfusionMatrix(2)(labels, predictions), [[1, 2], [0, 1]], "int32")
    gives(ops.ConfusionMatrix(2, "float32")(labels, predictions, tensor([0.5, 2, 4, 8])), [[8, 2.5], [0, 4]])


@covers("ComputeAccidentalHits")
def test_hits_come_in_the_order_of_the_true_classes():
    true, sampled = tensor([[7, 3], [5, 9], [3, 1]], "int64"), tensor([3, 8, 7, 3], "int64")
    rows, positions, weights = ops.ComputeAccidentalHits(2)(true, sampled)
    gives(rows, [0, 0, 0, 2, 2], "int32")
    gives(positions, [2, 0, 3, 0, 3], "int64")
    gives(weights, [np.finfo(np.float32).min] * 5, exact=True)
