"""A run as users save it: under names of their own, or as a padded batch of hidden states."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from prompts import draw_prompt
from runtime import Fault, Runtime

Tensors = dict[str, Any]

# Each boundary's names, in execution order: two that say something, and one that says nothing.
LAYER_NAMES = {
    "input_norm": ["ln1", "pre_attn", "a"],
    "q_pre_rope": ["q", "xq", "b"],
    "k_pre_rope": ["k", "xk", "c"],
    "v": ["v", "xv", "d"],
    "q_post_rope": ["q_rot", "xq2", "e"],
    "k_post_rope": ["k_rot", "xk2", "f"],
    "attention_output": ["attn", "mix", "g"],
    "ffn_input": ["ln2", "pre_ff", "h"],
    "ffn_output": ["mlp", "ff", "i"],
    "layer_output": ["out", "res", "j"],
}
OUTER_NAMES = {
    "tokens": ["input_ids", "ids", "toks"],
    "embeddings": ["embed", "x0", "start"],
    "final_norm": ["ln_f", "fin", "last"],
    "logits": ["logits", "scores", "y"],
}
LAYER_PATTERNS = ["blk{layer}.{name}", "b{layer}_{name}", "{name}_{layer:02}", "L{layer}/{name}"]
KEPT_IN_LAYERS = [list(LAYER_NAMES), ["attention_output", "ffn_output", "layer_output"], ["layer_output"]]


def first_difference(faulty: Tensors, correct: Tensors) -> dict[str, Any]:
    """The two ran the same F32 code on the same tokens, so they are equal to the bit until the fault."""
    layers = sum(name.endswith(".layer_output") for name in correct)
    places = [(boundary, layer) for layer in range(layers) for boundary in LAYER_NAMES]
    for boundary, layer in [("embeddings", None), *places, ("final_norm", None), ("logits", None)]:
        name = boundary if layer is None else f"layers.{layer}.{boundary}"
        if name in correct and not torch.equal(faulty[name], correct[name]):
            by_row = (faulty[name] - correct[name]).double().norm(dim=1) / correct[name].double().norm(dim=1)
            return {"boundary": boundary, "layer": layer, "size": float(by_row.square().mean().sqrt().nan_to_num(1e30))}
    return {}


def save_arrays(tensors: Tensors, path: Path, precision: str) -> None:
    """NumPy has no BF16, so users widen it."""
    float_type = torch.float16 if precision == "f16" else torch.float32
    arrays = {name: (one.to(float_type) if one.is_floating_point() else one).numpy() for name, one in tensors.items()}
    np.savez(path.with_suffix(".npz"), **arrays)
    path.unlink(missing_ok=True)


def rename(trace: Tensors, path: Path, precision: str, rng: Random) -> Callable[[Tensors], Tensors]:
    """Saves some of the prompt's tensors under other names. Returns what cuts another run down to the same."""
    style, pattern, steps = rng.randrange(3), rng.choice(LAYER_PATTERNS), rng.choice(KEPT_IN_LAYERS)
    rows = int(trace["metadata"]["promptTokens"])
    names = {name: OUTER_NAMES[name][style] for name in ["tokens", "embeddings"]}
    for layer in range(sum(name.endswith(".layer_output") for name in trace)):
        for step in steps:
            names[f"layers.{layer}.{step}"] = pattern.format(layer=layer, name=LAYER_NAMES[step][style])
    names |= {name: OUTER_NAMES[name][style] for name in ["final_norm", "logits"]}

    def kept(tensors: Tensors) -> Tensors:
        return {name: tensors[name][:rows] for name in names if name in tensors}

    save_arrays({names[name]: tensor for name, tensor in kept(trace).items()}, path, precision)
    return kept


def plant_padded(
    run: Runtime, fault: Fault, exact: Runtime, exact_fault: Fault, path: Path, rng: Random
) -> dict[str, Any]:
    """Saves a batch. Returns where its tokens' rows first go wrong."""
    prompts, side = [draw_prompt(rng) for _ in range(rng.choice([2, 3]))], rng.choice(["left", "right"])
    save_arrays(run.run_batch(fault, prompts, side), path, run.arithmetic)
    # The last layer's output is not among the hidden states: the final norm's stands in its place.
    outputs = [f"layers.{layer}.layer_output" for layer in range(len(run.layers) - 1)]

    def boundaries(one: Fault) -> Tensors:
        batch = exact.run_batch(one, prompts, side)
        states = [tensor for name, tensor in batch.items() if name.startswith("hidden_states")]
        named = zip(["embeddings", *outputs, "final_norm", "logits"], [*states, batch["logits"]])
        return {name: tensor[batch["attention_mask"] == 1] for name, tensor in named}

    return first_difference(boundaries(exact_fault), boundaries(Fault("")))
