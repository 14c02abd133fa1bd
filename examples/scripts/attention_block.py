"""An ordinary MindSpore script for Ascend: it trains the queries of causal flash attention in bfloat16."""

import mindspore as ms
import numpy as np
from mindspore import mint, ops

ms.set_device("Ascend")
rng = np.random.default_rng(0)
x, k, v = (ms.Tensor(rng.standard_normal((1, 16, 32)), ms.bfloat16) for _ in range(3))
causal = ms.Tensor(np.triu(np.ones((16, 16), np.uint8), 1))


def loss_of(weight: ms.Tensor) -> tuple[ms.Tensor, ms.Tensor]:
    q = mint.matmul(x, weight.astype(ms.bfloat16))
    y = ops.flash_attention_score(q, k, v, head_num=2, attn_mask=causal, scalar_value=0.25)
    logits = y.float() * 100
    return mint.mean((y.float() - v.float()) ** 2), mint.softmax(logits, -1)


weight = mint.zeros((32, 32))
for step in range(21):
    (loss, _), gradient = ms.value_and_grad(loss_of, has_aux=True)(weight)
    weight -= 4 * gradient
    if step % 10 == 0:
        print(f"step {step}: loss {float(loss):.1f}")
