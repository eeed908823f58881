"""Two small models for compilers that take PyTorch's own graphs, each for inference and with a loss for `train`."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

__all__ = ["bert", "llama"]

VOCABULARY, WIDTH, HEADS, LENGTH = 512, 64, 4, 16


class Norm(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.gain = torch.nn.Parameter(1 + 0.1 * torch.randn(WIDTH))

    def forward(self, x: Any) -> Any:
        wide = x.float()
        return (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).type_as(x) * self.gain


def rotated(x: Any, turns: Any) -> Any:
    """RoPE as a product of complex numbers."""
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns[:, None]).flatten(3).type_as(x)


class Decoder(torch.nn.Module):  # type: ignore[misc]
    """One layer in Llama's style, with half as many heads for keys as for queries."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = torch.nn.Embedding(VOCABULARY, WIDTH)
        self.norms = torch.nn.ModuleList(Norm() for _ in range(3))
        self.mixed = torch.nn.Linear(WIDTH, 2 * WIDTH, bias=False)
        self.out = torch.nn.Linear(WIDTH, WIDTH, bias=False)
        self.up = torch.nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down = torch.nn.Linear(2 * WIDTH, WIDTH, bias=False)
        self.head = torch.nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, ids: Any, labels: Any = None) -> Any:
        size = WIDTH // HEADS
        angles = torch.outer(torch.arange(ids.shape[1]), 10000 ** (-torch.arange(0, size, 2) / size))
        turns = torch.polar(torch.ones_like(angles), angles)
        x = self.tokens(ids)
        query, key, value = self.mixed(self.norms[0](x)).unflatten(-1, (-1, size)).split([4, 2, 2], 2)
        heads = (part.transpose(1, 2) for part in (rotated(query, turns), rotated(key, turns), value))
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True, enable_gqa=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        gate, up = self.up(self.norms[1](x)).chunk(2, -1)
        logits = self.head(self.norms[2](x + self.down(functional.silu(gate) * up)))
        return logits if labels is None else functional.cross_entropy(logits.float().flatten(0, 1), labels.flatten())


def llama() -> tuple[Any, dict[str, Any]]:
    return Decoder(), {"ids": torch.randint(VOCABULARY, (2, LENGTH))}


def llama_step() -> tuple[Any, dict[str, Any], Any, Any]:
    """With an optimizer and clipping of its own."""
    model, batch = llama()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, betas=(0.9, 0.95), weight_decay=0.1)
    batch["labels"] = batch["ids"].roll(-1, 1)
    return model, batch, optimizer, lambda parameters: torch.nn.utils.clip_grad_norm_(parameters, 1.0)


def bert() -> tuple[Any, dict[str, Any]]:
    import transformers

    sizes = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "intermediate_size": 4 * WIDTH}
    config = transformers.BertConfig(vocab_size=VOCABULARY, num_hidden_layers=2, **sizes)
    mask = torch.ones(2, LENGTH, dtype=torch.int64)
    mask[1, -5:] = 0
    inputs = {"input_ids": torch.randint(VOCABULARY, (2, LENGTH)), "attention_mask": mask}
    return transformers.BertForMaskedLM(config), inputs


def bert_step() -> tuple[Any, dict[str, Any]]:
    model, batch = bert()
    return model, {**batch, "labels": batch["input_ids"].roll(1, 1)}
