"""The ops of language models: attention, rotary embeddings, caches, experts and grouped products."""
