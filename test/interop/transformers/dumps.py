"""Saves runs of a model as its users do: with forward hooks, output_hidden_states and padded batches."""

# mypy: disable-error-code="import-not-found, import-untyped, no-untyped-call"

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPTS = ["Ada has a red owl. Ben has a blue cat.", "Ben has a cat."]


def save_hooked(model: Any, batch: dict[str, Any], path: Path) -> None:
    arrays = dict(batch)

    def keep(name: str) -> Callable[[Any, Any, Any], None]:
        return lambda _, __, output: arrays.update({name: output[0] if isinstance(output, tuple) else output})

    hooks = [module.register_forward_hook(keep(name)) for name, module in model.named_modules() if name]
    model(**batch)
    for hook in hooks:
        hook.remove()
    np.savez(path, **{name: value.numpy() for name, value in arrays.items() if torch.is_tensor(value)})


def save_states(model: Any, batch: dict[str, Any], path: Path, **inputs: Any) -> None:
    output = model(**batch, **inputs, output_hidden_states=True)
    save_file({**batch, "hidden_states": torch.stack(output.hidden_states), "logits": output.logits}, path)


def save_all(source: str, folder: Path) -> None:
    folder.mkdir()
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, attn_implementation="eager")
    tokenizer = AutoTokenizer.from_pretrained(source)
    tokenizer.pad_token = tokenizer.convert_ids_to_tokens(0)
    for side in ["right", "left"]:
        encoded = tokenizer(PROMPTS, return_tensors="pt", padding=True, padding_side=side)
        batch = {name: encoded[name] for name in ["input_ids", "attention_mask"]}
        save_hooked(model, batch, folder / f"sound-hooks-{side}.npz")
        save_states(model, batch, folder / f"sound-states-{side}.safetensors")
    positions = (batch["attention_mask"].cumsum(1) - 1).clamp(min=0)
    save_states(model, batch, folder / "sound-as-generate.safetensors", position_ids=positions)

    states = model.bfloat16()(**batch, output_hidden_states=True).hidden_states
    bits = {f"h{index}": state.view(torch.uint16) for index, state in enumerate(states)}
    np.savez(folder / "sound-bf16.npz", **{name: value.numpy() for name, value in {**batch, **bits}.items()})

    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    for name, module in model.named_modules():
        if name.endswith(("1.mlp.act_fn", "1.mlp.act")):
            module.forward = torch.relu
    save_states(model, batch, folder / "relu-in-layer-1.safetensors")


torch.set_grad_enabled(False)
out, *sources = sys.argv[1:]
for number, model_folder in enumerate(sources):
    save_all(model_folder, Path(out) / str(number))
