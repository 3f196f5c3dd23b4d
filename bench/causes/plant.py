"""Write seeded clean and faulty traces, and their right answers as one JSON line each on stdout.

Usage: python plant.py FOLDER SEED RUNS_PER_CAUSE CLEAN_RUNS TINY_MODEL,... PUBLISHED_MODEL,... CAUSE_PATTERN
"""

from __future__ import annotations

import json
import re
import sys
from functools import lru_cache
from pathlib import Path
from random import Random
from typing import Any

import torch
import transformers
from faults import PLANTERS, UNLISTED
from forms import first_difference, plant_padded, rename
from kinds import KINDS
from planters import Planter
from prompts import draw_prompt
from runtime import FLOAT_PRECISIONS, QUANTIZED_PRECISIONS, Fault, Runtime
from safetensors.torch import load_file

PRECISIONS = [*FLOAT_PRECISIONS, *FLOAT_PRECISIONS, *QUANTIZED_PRECISIONS]
FORMS = {"trace": 0.7, "renamed": 0.15, "padded": 0.15}
PUBLISHED_SHARE = 0.2

runtime_for = lru_cache(maxsize=48)(Runtime)


def draw_scope(fault: Fault, layer_count: int, rng: Random) -> None:
    if fault.in_layer:
        count = rng.choice([1, rng.randint(1, layer_count), layer_count])
        fault.layers = sorted(rng.sample(range(layer_count), count))
    if fault.phase == "both" and (fault.in_layer or fault.outside):
        fault.phase = rng.choices(["both", "decode", "prefill"], [8, 1, 1])[0]


def tensors_of(run: Runtime, path: Path, *arguments: Any) -> dict[str, Any]:
    recorder, metadata = run.run(*arguments)
    recorder.save(path, **metadata)
    stated = metadata | {"promptTokens": recorder.prompt_tokens}
    return {name: tensor.clone() for name, tensor in load_file(path).items()} | {"metadata": stated}


def plant(cause: str | None, run: Runtime, form: str, path: Path, rng: Random) -> dict[str, Any] | None:
    """Writes the run. None where the drawn fault does not apply to the model or the form, or changes nothing."""
    planter: Planter = lambda *_: Fault("clean")
    if cause:
        planter = rng.choice(KINDS[cause]) if cause in KINDS else PLANTERS[cause]
    exact = runtime_for(run.path, run.quantization or "f32")
    seed, prompt = rng.random(), draw_prompt(rng)
    if cause == "special-tokens":
        prompt += run.tokenizer.eos_token + "Ada"

    def drawn_for(runtime: Runtime) -> Fault | None:
        own = Random(seed)
        fault = planter(runtime, own)
        if fault:
            draw_scope(fault, len(runtime.layers), own)
        return fault

    fault, exact_fault = drawn_for(run), drawn_for(exact)
    if not fault or not exact_fault:
        return None
    is_in_tensors = bool(fault.in_layer or fault.outside)
    # A dump holds one prefill, and neither its prompt nor how it sampled.
    if cause and form != "trace" and (not is_in_tensors or fault.phase == "decode"):
        return None
    answer = {"note": f"{fault.note} in {fault.layers or 'the model'}, {fault.phase}", "layer": None, "size": None}
    if form == "padded":
        where = plant_padded(run, fault, exact, exact_fault, path, rng)
        return answer | where if where or not cause else None

    is_chat = fault.render is not None or (not cause and bool(run.tokenizer.chat_template) and rng.random() < 0.2)
    scratch = path.with_suffix(".scratch")
    trace = tensors_of(run, path, fault, prompt, is_chat)
    tokens = trace["tokens"].tolist()
    kept = rename(trace, path, run.arithmetic, rng) if form == "renamed" else dict
    if not cause:
        return answer
    if not is_in_tensors:
        correct = tensors_of(run, scratch, Fault(""), prompt, is_chat)
        length = min(len(tokens), len(correct["tokens"]))
        same_tokens = tokens[:length] == correct["tokens"].tolist()[:length]
        stopped = [one["metadata"]["stopReason"] == "eos" for one in (trace, correct)]
        eos = run.model.generation_config.eos_token_id
        stops_wrongly = fault.stops_at and (eos in tokens[1:] or (stopped[0] and trace["metadata"]["nextToken"] != eos))
        if same_tokens and not stops_wrongly:
            return None
        return answer | {"boundary": "sampling" if fault.choose or fault.stops_at else "tokens"}
    faulty, correct = (kept(tensors_of(exact, scratch, one, prompt, False, tokens)) for one in (exact_fault, Fault("")))
    where = first_difference(faulty, correct)
    return answer | where if where else None


def plant_overflow(model: str, path: Path, rng: Random) -> dict[str, Any]:
    """The model is correct, but one FFN's output is made too large for F16."""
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
    tiny, published = (argument.split(",") if argument else [] for argument in sys.argv[5:7])
    causes = [cause for cause in [*PLANTERS, "f16-overflow", UNLISTED, UNLISTED, *KINDS] for _ in range(per_cause)]
    causes = [cause for cause in causes if re.search(sys.argv[7], cause)]
    for index, cause in enumerate([None] * clean_runs + causes):
        rng, path = Random(f"{seed} {index}"), folder / f"{index:03}.safetensors"
        answer: dict[str, Any] | None = None
        while not answer:
            model = rng.choice(published if rng.random() < PUBLISHED_SHARE and published else tiny)
            precision = rng.choice(PRECISIONS)
            [form] = rng.choices(list(FORMS), list(FORMS.values()))
            if cause == "f16-overflow":
                precision, form, answer = "f16", "trace", plant_overflow(rng.choice(tiny), path, rng)
            else:
                answer = plant(cause, runtime_for(model, precision), form, path, rng)
        path.with_suffix(".scratch").unlink(missing_ok=True)
        saved = path if form == "trace" else path.with_suffix(".npz")
        case = {"trace": str(saved), "model": model, "precision": precision, "form": form, "cause": cause}
        print(json.dumps(case | answer), flush=True)


if __name__ == "__main__":
    main()
