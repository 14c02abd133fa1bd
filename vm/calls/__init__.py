"""From the Tensors of a call to `compute`, and back: annotations, signatures and plans."""
