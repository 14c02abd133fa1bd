"""Export a Llama decoder from its Hugging Face configuration, with zeros for weights.

    pip install mindspore==2.10.0
    python export.py config.json model --tokens 32          # the logits of a prompt
    python export.py config.json step --tokens 1 --cache 256   # one decode step

The parameters have the names of the published weights, so `opvm run --checkpoint` loads those as they are.
"""

import argparse
import json
from pathlib import Path
from types import SimpleNamespace

import mindspore as ms
import numpy as np
from mindspore import Tensor, mint, nn


def zeros(shape: tuple[int, ...], dtype: ms.Type) -> ms.Parameter:
    return ms.Parameter(Tensor(np.zeros(shape, np.float32), dtype))


class Linear(nn.Cell):
    def __init__(self, inputs: int, outputs: int, dtype: ms.Type) -> None:
        super().__init__()
        self.weight = zeros((outputs, inputs), dtype)

    def construct(self, x: Tensor) -> Tensor:
        return mint.nn.functional.linear(x, self.weight)


class Embedding(Linear):
    def construct(self, ids: Tensor) -> Tensor:
        return ms.ops.gather(self.weight, ids, 0)


class RMSNorm(nn.Cell):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.weight, self.eps = zeros((config.hidden_size,), config.dtype), config.rms_norm_eps

    def construct(self, x: Tensor) -> Tensor:
        return self.weight * (x * mint.rsqrt(mint.mean(mint.square(x), -1, keepdim=True) + self.eps))


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = mint.chunk(x, 2, -1)
    return x * cos + mint.cat((-second, first), -1) * sin


class Attention(nn.Cell):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        hidden, self.groups, dtype = config.hidden_size, config.num_key_value_heads, config.dtype
        self.size, self.has_cache = hidden // config.num_attention_heads, bool(config.cache)
        self.q_proj, self.o_proj = Linear(hidden, hidden, dtype), Linear(hidden, hidden, dtype)
        self.k_proj, self.v_proj = (Linear(hidden, self.groups * self.size, dtype) for _ in "kv")
        if config.cache:
            self.keys, self.values = (zeros((config.cache, self.groups, 1, self.size), dtype) for _ in "kv")

    def construct(self, x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor, positions: Tensor) -> Tensor:
        shape = (x.shape[1], self.groups, -1, self.size)  # the heads of a group share their keys and values
        q = rotated(self.q_proj(x).reshape(shape), cos, sin)
        k = rotated(self.k_proj(x).reshape(shape), cos, sin)
        v = self.v_proj(x).reshape(shape)
        if self.has_cache:
            ms.ops.scatter_update(self.keys, positions, k)
            ms.ops.scatter_update(self.values, positions, v)
            k, v = self.keys, self.values
        scores = mint.matmul(mint.permute(q, (1, 2, 0, 3)), mint.permute(k, (1, 2, 3, 0))) * self.size**-0.5
        mixed = mint.matmul(mint.softmax(scores + mask, -1), mint.permute(v, (1, 2, 0, 3)))
        return self.o_proj(mint.permute(mixed, (2, 0, 1, 3)).reshape(x.shape))


class MLP(nn.Cell):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        hidden, inner, dtype = config.hidden_size, config.intermediate_size, config.dtype
        self.gate_proj, self.up_proj = Linear(hidden, inner, dtype), Linear(hidden, inner, dtype)
        self.down_proj = Linear(inner, hidden, dtype)

    def construct(self, x: Tensor) -> Tensor:
        return self.down_proj(mint.nn.functional.silu(self.gate_proj(x)) * self.up_proj(x))


class Block(nn.Cell):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.input_layernorm, self.self_attn = RMSNorm(config), Attention(config)
        self.post_attention_layernorm, self.mlp = RMSNorm(config), MLP(config)

    def construct(self, x: Tensor, cos: Tensor, sin: Tensor, mask: Tensor, positions: Tensor) -> Tensor:
        x = x + self.self_attn(self.input_layernorm(x), cos, sin, mask, positions)
        return x + self.mlp(self.post_attention_layernorm(x))


class Decoder(nn.Cell):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.embed_tokens = Embedding(config.hidden_size, config.vocab_size, config.dtype)
        self.layers = nn.CellList([Block(config) for _ in range(config.num_hidden_layers)])
        self.norm, self.context = RMSNorm(config), config.cache or config.tokens
        size = config.hidden_size // config.num_attention_heads
        self.frequencies = Tensor(
            np.tile(config.rope_theta ** -(np.arange(0, size, 2) / size), 2), ms.float32
        )

    def construct(self, ids: Tensor, positions: Tensor) -> Tensor:
        x = self.embed_tokens(ids)
        angles = positions.astype(ms.float32).reshape(-1, 1, 1, 1) * self.frequencies
        cos, sin = mint.cos(angles).astype(x.dtype), mint.sin(angles).astype(x.dtype)
        is_later = mint.arange(self.context, dtype=ms.int32) > positions.reshape(-1, 1)
        mask = mint.zeros(is_later.shape, dtype=x.dtype).masked_fill(is_later, float("-inf"))
        for layer in self.layers:
            x = layer(x, cos, sin, mask, positions)
        return self.norm(x)


class Llama(nn.Cell):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.model = Decoder(config)
        self.lm_head = Linear(config.hidden_size, config.vocab_size, config.dtype)

    def construct(self, input_ids: Tensor, positions: Tensor) -> Tensor:
        return self.lm_head(self.model(input_ids, positions))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("name", help="the file to write, without .mindir")
    parser.add_argument("--tokens", type=int, default=32)
    parser.add_argument("--cache", type=int, default=0, help="the length of the KV cache, if there is one")
    parser.add_argument("--dtype", type=lambda name: getattr(ms, name), default=ms.float32)
    options = parser.parse_args()
    config = SimpleNamespace(**json.loads(options.config.read_bytes()) | vars(options))
    inputs = mint.zeros((1, config.tokens), dtype=ms.int32), Tensor(np.arange(config.tokens), ms.int32)
    ms.export(Llama(config), *inputs, file_name=options.name, file_format="MINDIR")
