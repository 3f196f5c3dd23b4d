"""Record correct and faulty Transformers runs of mixtures of experts, and write what each one is to runs.json.

Usage: python record_routing.py FOLDER SEED CORRECT_RUNS FAULTY_RUNS
"""

import copy
import json
import re
import sys
from pathlib import Path
from random import Random
from typing import Any

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "test" / "fixtures" / "faults"))
from tiny_runs import be_quiet, change_expert, differing_tokens, flipped_tokens, run, save_some, write_variant

# isort: split
import generate

SIZES = {"hidden_size": 64, "vocab_size": 256, "num_hidden_layers": 3}
MODELS: dict[str, dict[str, Any]] = {
    "qwen3-moe": {"num_experts": 64, "num_experts_per_tok": 8},
    "mixtral": {"num_local_experts": 8, "intermediate_size": 64},
    "gpt-oss": {"num_local_experts": 32, "num_experts_per_tok": 4},
    "deepseek-v3": {"n_routed_experts": 32, "num_experts_per_tok": 4},
    "qwen3-5-moe": {
        "num_experts": 16,
        "num_experts_per_tok": 4,
        "layer_types": ["linear_attention", "full_attention", "linear_attention"],
    },
}
DTYPES = {"bf16": torch.bfloat16, "f16": torch.float16}
# Logits alone cannot show a layer, so faulty runs take only the other forms.
FORMS = {
    "every boundary": ".",
    "branch and layer outputs": "embeddings|(attention|ffn|layer)_output|logits",
    "layer outputs": "embeddings|layer_output|logits",
    "logits": "logits",
}
FAULTS = {
    "scaled up": lambda values: 1.1 * values,
    "scaled down": lambda values: 0.9 * values,
    "noise": lambda values: values + 0.1 * values.std() * torch.randn_like(values),
}


def record(folder: Path, index: int, models: dict[str, dict[str, Any]], is_faulty: bool, rng: Random) -> dict[str, Any]:
    family, precision = list(MODELS)[index % len(MODELS)], rng.choice(list(DTYPES))
    form = rng.choice(list(FORMS)[:-1] if is_faulty else list(FORMS))
    tokens = [rng.randrange(3, SIZES["vocab_size"]) for _ in range(rng.randrange(12, 33))]
    path, model = folder / f"{index}.trace.safetensors", models[family][precision]
    tensors, metadata = run(model, tokens, path)
    layers = [int(name.split(".")[1]) for name in tensors if name.endswith("expert_weights")]
    exact_run, _ = run(models[family]["f32"], tokens, path)
    flips = {
        "fromSameInput": sum(len(flipped_tokens(models[family]["f32"], tensors, layer)) for layer in layers),
        "inAll": sum(len(differing_tokens(tensors, exact_run, layer)) for layer in layers),
    }
    fault = None
    if is_faulty:
        layer, kind = rng.choice(layers), rng.choice(list(FAULTS))
        expert = rng.choice(tensors[f"layers.{layer}.expert_weights"].any(0).nonzero().flatten().tolist())
        model = copy.deepcopy(model)
        change_expert(model, layer, expert, FAULTS[kind])
        tensors, metadata = run(model, tokens, path)
        fault = {"layer": layer, "expert": expert, "kind": kind}
    save_some(tensors, metadata, path, re.compile(FORMS[form]).search)
    return {"trace": path.name, "family": family, "precision": precision, "form": form, "flips": flips, "fault": fault}


def main() -> None:
    folder, (seed, correct, faulty) = Path(sys.argv[1]), map(int, sys.argv[2:])
    be_quiet()
    torch.manual_seed(seed)
    rng, models = Random(seed), {}
    for family, settings in MODELS.items():
        written = write_variant(family, folder / family, **SIZES, **settings)
        models[family] = {
            name: generate.load(written, dtype) for name, dtype in {**DTYPES, "f32": torch.float32}.items()
        }
    runs = [record(folder, index, models, index >= correct, rng) for index in range(correct + faulty)]
    (folder / "runs.json").write_text(json.dumps(runs))


if __name__ == "__main__":
    main()
