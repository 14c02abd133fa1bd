"""Export one training step of a small classifier of handwritten digits, and save its data beside it.

    pip install mindspore==2.10.0 scikit-learn
    python export.py

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, CC BY 4.0): 1,797 images of 8 x 8 pixels, each with its digit.
"""

from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn
from sklearn.datasets import load_digits

HERE = Path(__file__).parent


class TrainStep(nn.Cell):
    """Returns the loss and the accuracy before its update."""

    def __init__(self) -> None:
        super().__init__()
        self.net = nn.SequentialCell(nn.Dense(64, 32), nn.ReLU(), nn.Dense(32, 10))
        self.weights = ms.ParameterTuple(self.net.trainable_params())
        self.loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
        self.gradient = ms.value_and_grad(self.forward, None, self.weights, has_aux=True)

    def forward(self, images: ms.Tensor, labels: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
        logits = self.net(images / 16)
        return self.loss(logits, labels), logits

    def construct(self, images: ms.Tensor, labels: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
        (loss, logits), gradients = self.gradient(images, labels)
        for weight, gradient in zip(self.weights, gradients):
            ms.ops.assign(weight, weight - 0.5 * gradient)
        return loss, (ms.ops.Argmax(1)(logits) == labels).astype(ms.float32).mean()


if __name__ == "__main__":
    ms.set_seed(0)
    images, labels = load_digits(return_X_y=True)
    np.savez_compressed(HERE / "digits.npz", images=images.astype(np.uint8), labels=labels.astype(np.uint8))
    inputs = ms.Tensor(images, ms.float32), ms.Tensor(labels, ms.int32)
    ms.export(TrainStep(), *inputs, file_name=str(HERE / "train_step"), file_format="MINDIR")
