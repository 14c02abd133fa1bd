"""mindone's Llama with flash attention generates text, and its logits are compared with PyTorch's.

It needs mindone 0.5, transformers 4.57 and torch, and downloads the weights.
"""

import mindspore as ms
import numpy as np
import torch
import transformers
from mindone.transformers.models.llama import LlamaForCausalLM

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"

ms.set_device("Ascend")
tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
question = {"role": "user", "content": "What is the capital of France?"}
ids = np.array([tokenizer.apply_chat_template([question], add_generation_prompt=True)])
prompt = {"input_ids": ms.Tensor(ids), "attention_mask": ms.Tensor(np.ones_like(ids))}

model = LlamaForCausalLM.from_pretrained(
    NAME, mindspore_dtype=ms.float16, attn_implementation="flash_attention_2"
)
answer = model.generate(**prompt, max_new_tokens=8, do_sample=False)
print(tokenizer.decode(answer.asnumpy()[0, ids.size :]))

got = model(**prompt, return_dict=True).logits.float().asnumpy()
peer = transformers.LlamaForCausalLM.from_pretrained(NAME, dtype=torch.float32)
want = peer(torch.tensor(ids)).logits.detach().numpy()
print(f"the logits reach {abs(want).max():.0f}, and differ by up to {abs(got - want).max():.2f}")
print(f"the best token is the same at {(got.argmax(-1) == want.argmax(-1)).sum()} of {ids.size} positions")
