"""Write seeded clean and faulty traces, and their right answers as one JSON line each on stdout.

Usage: python plant.py FOLDER SEED RUNS_PER_CAUSE CLEAN_RUNS TINY_MODEL,... PUBLISHED_MODEL,...
"""

from __future__ import annotations

import json
import sys
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any

import torch
import transformers
from faults import PLANTERS, UNLISTED, Planter
from runtime import Fault, Runtime
from safetensors.torch import load_file

PRECISIONS = ["f32", "f16", "bf16", "q4_0"]
PUBLISHED_SHARE = 0.2
LAYER_BOUNDARIES = [
    "input_norm",
    "q_pre_rope",
    "k_pre_rope",
    "v",
    "q_post_rope",
    "k_post_rope",
    "attention_output",
    "ffn_input",
    "ffn_output",
    "layer_output",
]
WORDS = {
    "name": ["Ada", "Ben", "Cleo", "Dev", "Edda", "Finn", "Gus", "Hana"],
    "colour": ["red", "green", "blue", "yellow", "white"],
    "pet": ["cat", "dog", "fox", "owl", "frog", "goat"],
    "place": ["river", "market", "garden", "forest", "bridge"],
}
STORY = "{name} has a {colour} {pet}. On day {day} they met Kai at the {place}. The {pet} was {colour}, and Kai waved to {name} from the"

runtime_for = lru_cache(maxsize=None)(Runtime)


def draw_prompt(rng: Random) -> str:
    words = STORY.format(
        day=rng.randrange(1, 40), **{kind: rng.choice(options) for kind, options in WORDS.items()}
    ).split()
    return " ".join(words[: rng.randrange(14, len(words) + 1)])


def draw_scope(fault: Fault, layer_count: int, rng: Random) -> None:
    if fault.in_layer:
        count = rng.choice([1, rng.randint(1, layer_count), layer_count])
        fault.layers = sorted(rng.sample(range(layer_count), count))
    if fault.phase == "both" and (fault.in_layer or fault.outside):
        fault.phase = rng.choices(["both", "decode", "prefill"], [8, 1, 1])[0]


def tensors_of(run: Runtime, path: Path, *arguments: Any) -> dict[str, Any]:
    recorder, metadata = run.run(*arguments)
    recorder.save(path, **metadata)
    return {name: tensor.clone() for name, tensor in load_file(path).items()} | {"metadata": metadata}


def first_difference(faulty: dict[str, Any], sound: dict[str, Any]) -> dict[str, Any] | None:
    """The two ran the same F32 code on the same tokens, so they are equal to the bit until the fault."""
    layers = sum(name.endswith(".layer_output") for name in sound)
    places = [(boundary, layer) for layer in range(layers) for boundary in LAYER_BOUNDARIES]
    for boundary, layer in [("embeddings", None), *places, ("final_norm", None), ("logits", None)]:
        name = boundary if layer is None else f"layers.{layer}.{boundary}"
        if name in sound and not torch.equal(faulty[name], sound[name]):
            by_row = (faulty[name] - sound[name]).double().norm(dim=1) / sound[name].double().norm(dim=1)
            return {"boundary": boundary, "layer": layer, "size": float(by_row.square().mean().sqrt().nan_to_num(1e30))}
    return None


def plant(cause: str, planter: Planter, model: str, precision: str, path: Path, rng: Random) -> dict[str, Any] | None:
    """Writes the trace. None where the drawn fault does not apply to the model, or changes nothing."""
    run, exact = runtime_for(model, precision), runtime_for(model, "q4_0" if precision == "q4_0" else "f32")
    seed, prompt = rng.random(), draw_prompt(rng)
    if cause == "special-tokens":
        prompt += run.tokenizer.eos_token + "Ada"

    def drawn_for(runtime: Runtime) -> Fault | None:
        own = Random(seed)
        fault = planter(runtime, own)
        if fault:
            draw_scope(fault, len(runtime.layers), own)
        return fault

    fault = drawn_for(run)
    if not fault:
        return None
    is_chat, scratch = fault.render is not None, path.with_suffix(".scratch")
    trace = tensors_of(run, path, fault, prompt, is_chat)
    tokens = trace["tokens"].tolist()
    answer = {"note": f"{fault.note} in {fault.layers or 'the model'}, {fault.phase}", "layer": None, "size": None}
    if not (fault.in_layer or fault.outside):
        sound = tensors_of(run, scratch, Fault(""), prompt, is_chat)
        length = min(len(tokens), len(sound["tokens"]))
        same_tokens = tokens[:length] == sound["tokens"].tolist()[:length]
        stopped = [one["metadata"]["stopReason"] == "eos" for one in (trace, sound)]
        eos = run.model.generation_config.eos_token_id
        stops_wrongly = fault.stops_at and (eos in tokens[1:] or (stopped[0] and trace["metadata"]["nextToken"] != eos))
        if same_tokens and not stops_wrongly:
            return None
        return answer | {"boundary": "sampling" if fault.choose or fault.stops_at else "tokens"}
    where = first_difference(
        *(tensors_of(exact, scratch, one, prompt, False, tokens) for one in (drawn_for(exact), Fault("")))
    )
    return where and answer | where


def plant_overflow(model: str, path: Path, rng: Random) -> dict[str, Any]:
    """The model is sound, but one FFN's output is made too large for F16."""
    source = Runtime(model, "f32")
    layer, prompt = rng.randrange(len(source.layers)), draw_prompt(rng)
    name = f"layers.{layer}.ffn_output"
    peak = float(tensors_of(source, path, Fault(""), prompt, False)[name].abs().max())
    matrix = source.projections(source.layers[layer])["down_proj"].weight
    matrix.mul_(min(rng.uniform(1.5, 6) * 65504 / peak, 6e4 / float(matrix.abs().max())))
    folder = str(path.with_suffix(".model"))
    source.model.save_pretrained(folder)
    source.tokenizer.save_pretrained(folder)
    overflows = not tensors_of(Runtime(folder, "f16"), path, Fault(""), prompt, False)[name].isfinite().all()
    return {"model": folder, "boundary": "ffn_output", "layer": layer, "size": None, "note": name} if overflows else {}


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    folder, seed, per_cause, clean_runs = Path(sys.argv[1]), *map(int, sys.argv[2:5])
    tiny, published = (argument.split(",") for argument in sys.argv[5:7])
    causes = [cause for cause in [*PLANTERS, "f16-overflow", UNLISTED, UNLISTED] for _ in range(per_cause)]
    for index, cause in enumerate([None] * clean_runs + causes):
        rng, path = Random(f"{seed} {index}"), folder / f"{index:03}.safetensors"
        answer: dict[str, Any] | None = None
        while not answer:
            model = rng.choice(published if rng.random() < PUBLISHED_SHARE else tiny)
            precision = rng.choice(PRECISIONS)
            if cause is None:
                run = runtime_for(model, precision)
                tensors_of(
                    run, path, Fault(""), draw_prompt(rng), bool(run.tokenizer.chat_template) and rng.random() < 0.2
                )
                answer = {"note": "clean"}
            elif cause == "f16-overflow":
                precision, answer = "f16", plant_overflow(rng.choice(tiny), path, rng)
            else:
                answer = plant(cause, PLANTERS[cause], model, precision, path, rng)
        print(
            json.dumps({"trace": str(path), "model": model, "precision": precision, "cause": cause} | answer),
            flush=True,
        )


if __name__ == "__main__":
    main()
