"""Record a correct and a faulty run of every causal LM type in Transformers, with hooks that share nothing with ours.

Usage: python record_runs.py FOLDER SEED [PATTERN]
Each type adds a line to FOLDER/runs.jsonl.
"""

import json
import random
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from tiny_models import LAYERS, tiny_model
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

TOKENS = 24
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
# A planted fault moves its layer's output by at least this much.
LEAST_FAULT = 0.01


def layers_of(model: Any) -> Any:
    lists = [
        part
        for name, part in model.named_modules()
        if isinstance(part, torch.nn.ModuleList) and len(part) >= LAYERS and not re.search("vis|audio|image", name)
    ]
    return max(lists, key=lambda part: sum(weight.numel() for weight in part.parameters()))


def run(model: Any, tokens: list[int]) -> dict[str, Any]:
    rows = {}

    def keep(name: str, output: Any) -> None:
        value = output if isinstance(output, torch.Tensor) else output[0]
        if value.numel() == len(tokens) * value.shape[-1]:
            rows[name] = value.reshape(len(tokens), -1).float().clone()

    hooks = [
        layer.register_forward_hook(lambda _, __, output, index=index: keep(f"layers.{index}.layer_output", output))
        for index, layer in enumerate(layers_of(model))
    ]
    keep("logits", model(input_ids=torch.tensor([tokens]), use_cache=False).logits)
    for hook in hooks:
        hook.remove()
    if not all(value.isfinite().all() for value in rows.values()):
        raise ValueError("it gives NaN")
    return rows


def save(path: Path, rows: dict[str, Any], tokens: list[int], precision: str) -> None:
    metadata = {"format": "faultline-trace/1", "promptTokens": str(len(tokens)), "precision": precision}
    save_file({**rows, "tokens": torch.tensor(tokens, dtype=torch.int32)}, path, metadata)


def plant(model: Any, tokens: list[int], draw: random.Random) -> tuple[dict[str, Any], int, str]:
    """One weight of a layer is transposed or offset by one: the run, the layer, and what was done."""
    right = run(model, tokens)
    layer = draw.randrange(1, LAYERS)
    place = f"layers.{layer}.layer_output"
    weights = [
        (name, weight)
        for name, weight in layers_of(model)[layer].named_parameters()
        if name.endswith("weight") and (weight.ndim == 1 or (weight.ndim == 2 and len(weight) == weight.shape[1]))
    ]
    for name, weight in draw.sample(weights, len(weights)):
        before = weight.clone()
        weight.copy_(before + 1 if weight.ndim == 1 else before.T)
        wrong = run(model, tokens)
        weight.copy_(before)
        moved = [key for key in right if (wrong[key] - right[key]).norm() > 1e-6 * right[key].norm()]
        if moved[:1] == [place] and (wrong[place] - right[place]).norm() > LEAST_FAULT * right[place].norm():
            return wrong, layer, f"{name} {'offset' if weight.ndim == 1 else 'transposed'}"
    raise ValueError("no fault could be planted in its layers")


def record(model_type: str, folder: Path, seed: str) -> dict[str, Any]:
    draw = random.Random(f"{seed} {model_type}")
    torch.manual_seed(draw.getrandbits(32))
    tiny_model(model_type).save_pretrained(folder / "model")
    tokens = [draw.randrange(3, 250) for _ in range(TOKENS)]
    options = {"attn_implementation": "eager", "experts_implementation": "eager"}
    narrow, wide = (
        transformers.AutoModelForCausalLM.from_pretrained(folder / "model", dtype=DTYPES[name], **options).eval()
        for name in ("bf16", "f32")
    )
    save(folder / "correct.safetensors", run(narrow, tokens), tokens, "bf16")
    wrong, layer, fault = plant(wide, tokens, draw)
    save(folder / "faulty.safetensors", wrong, tokens, "f32")
    return {"layer": layer, "fault": fault}


def main(out: Path, seed: str, pattern: str = "") -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    with (out / "runs.jsonl").open("a") as listing:
        for model_type in filter(re.compile(pattern).search, MODEL_FOR_CAUSAL_LM_MAPPING_NAMES):
            try:
                entry = record(model_type, out / model_type, seed)
            except Exception as error:  # noqa: BLE001 (a shrunken config may break a model in any way)
                entry = {"unbuilt": f"{type(error).__name__}: {error}"[:200]}
                shutil.rmtree(out / model_type, ignore_errors=True)
            print(json.dumps({"type": model_type, **entry}), file=listing, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
