"""Records an ONNX file under ONNX Runtime: an encoder, or a decoder with or without a cache."""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from onnx_steps import find_steps
from recording import Recording, main, require

TOKENS = "input_ids"
# A merged decoder is one If node, with a graph for the prompt and another for decode steps.
BRANCH_FLAG = "use_cache_branch"
PAST = re.compile(r"past_key_values\.(\d+)\.(key|value)")
NUMPY_TYPES = {"float": "float32", "double": "float64"}
# By a part of ONNX's name for the type, the coarsest first.
WIDENED_TYPES = {"INT2": "int2", "FLOAT4": "fp4", "INT4": "int4", "FLOAT8": "fp8", "INT8": "int8"}


def beside(path: Path, name: str) -> Path | None:
    """Published models keep their ONNX files in a folder of their own."""
    return next((folder / name for folder in path.parents[:2] if (folder / name).is_file()), None)


def choose_provider(asked: str) -> str:
    import onnxruntime

    providers: list[str] = onnxruntime.get_available_providers()
    short = {name.removesuffix("ExecutionProvider"): name for name in providers}
    for brief, name in short.items():
        if asked.lower() in (brief.lower(), name.lower()):
            return name
    raise ValueError(f"This ONNX Runtime has no provider {asked}. Choose from {', '.join(short)}")


def open_session(source: bytes | str, path: Path, provider: str) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if isinstance(source, bytes):
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", str(path.resolve().parent)
        )
    session = onnxruntime.InferenceSession(source, options, providers=[provider], enable_fallback=False)
    if session.get_providers()[0] != provider:
        raise ValueError(f"{provider} could not start, and the CPU would have run in its place")
    return session


def follow_links(graph: Any, path: Path) -> None:
    """Hugging Face's cache links to its files. ONNX Runtime follows such links only for a model that it opens itself."""
    constants = [attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t")]
    for entry in (entry for tensor in (*graph.initializer, *constants) for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = os.path.relpath((path.parent / entry.value).resolve(), path.resolve().parent)


class Caller:
    """Feeds a session some more tokens, and carries its cache from call to call."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._config = config
        self._state: dict[str, Any] = {}
        self._seen = 0

    def __call__(self, session: Any, fed: list[int]) -> dict[str, Any]:
        import numpy as np

        total = self._seen + len(fed)
        known = {
            TOKENS: [fed],
            "attention_mask": [[1] * total],
            "position_ids": [list(range(self._seen, total))],
            "cache_position": list(range(self._seen, total)),
            "token_type_ids": [[0] * len(fed)],
            "num_logits_to_keep": len(fed),
            BRANCH_FLAG: [self._seen > 0],
        }
        feed = {}
        for given in session.get_inputs():
            kind = given.type.removeprefix("tensor(").removesuffix(")")
            dtype = NUMPY_TYPES.get(kind, kind)
            if given.name in known:
                feed[given.name] = np.array(known[given.name], dtype)
            elif given.name in self._state:
                feed[given.name] = self._state[given.name]
            elif given.name.startswith("past") and self._seen == 0:
                feed[given.name] = np.zeros(self._empty_shape(given.shape), dtype)
            else:
                raise ValueError(f"Nothing says what to feed its input {given.name}. Only text models are recorded")
        outputs = dict(zip((output.name for output in session.get_outputs()), session.run(None, feed)))
        for name, value in outputs.items():
            if name.startswith("present"):
                self._state[re.sub(r"^present(?=\.)", "past_key_values", name).replace("present", "past")] = value
        self._seen = total
        return outputs

    def _empty_shape(self, shape: list[int | str | None]) -> list[int]:
        """A cache is [batch, heads, tokens, size]. Some exporters leave the size open too."""
        sizes = [size if isinstance(size, int) else int(axis == 0) for axis, size in enumerate(shape)]
        if len(sizes) == 4 and sizes[3] == 0:
            config = self._config
            sizes[3] = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
        return sizes


def branches(model: Any) -> list[Any]:
    """The model that runs the prompt, and the one for decode steps where that is another."""
    switch = next((node for node in model.graph.node if node.op_type == "If" and BRANCH_FLAG in node.input), None)
    if switch is None:
        return [model]
    inlined = []
    for name in ("else_branch", "then_branch"):
        branch = next(attribute.g for attribute in switch.attribute if attribute.name == name)
        copy = type(model)()
        copy.CopyFrom(model)
        copy.graph.node.remove(switch)
        copy.graph.node.extend(branch.node)
        copy.graph.initializer.extend(branch.initializer)
        for inner, outer in zip(branch.output, switch.output):
            if inner.name != outer:
                copy.graph.node.add(op_type="Identity", input=[inner.name], output=[outer])
        inlined.append(copy)
    return inlined


def refuse_static_quantization(graph: Any) -> None:
    """The reference does not round activations to calibrated ranges, so a correct file would seem to diverge."""
    stored = {weight.name for weight in graph.initializer}
    for node in graph.node:
        if node.op_type == "QuantizeLinear" and node.input[0] not in stored and node.input[1] in stored:
            raise ValueError(
                "It is quantized statically, and that rounding of activations cannot be told from a fault. "
                "Diagnose the ONNX file that it was quantized from"
            )


def describe_rounding(graph: Any) -> dict[str, str]:
    """The trace's metadata for how the graph holds its matrices, and rounds what it multiplies by them."""
    import onnx

    has_half = any(weight.data_type == onnx.TensorProto.FLOAT16 for weight in graph.initializer)
    rounding = {"precision": "f16" if has_half else "f32"}
    for node in graph.node:
        numbers = {attribute.name: attribute.i for attribute in node.attribute}
        if node.op_type in ("MatMulInteger", "DynamicQuantizeMatMul", "MatMulIntegerToFloat"):
            return rounding | {"weights": "int8", "matmulRounding": "int8-tensor"}
        if node.op_type == "MatMulNBits":
            activations = "int8" if numbers.get("accuracy_level") == 4 else "none"
            return rounding | {"weights": f"int{numbers.get('bits', 4)}", "matmulRounding": activations}
        if node.op_type == "MatMulBnb4":
            return rounding | {"weights": "nf4" if numbers.get("quant_type") else "fp4"}
    # The QDQ form keeps plain operations, and widens each matrix before its product.
    widened = {node.input[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    types = {weight.data_type for weight in graph.initializer if weight.name in widened and len(weight.dims) > 1}
    stored = " ".join(onnx.TensorProto.DataType.Name(number) for number in types)
    weights = next((name for part, name in WIDENED_TYPES.items() if part in stored), None)
    if weights is None:
        return rounding
    rounds_inputs = any(node.op_type.endswith("QuantizeLinear") for node in graph.node)
    return rounding | {"weights": weights, "matmulRounding": "int8-tensor" if rounds_inputs else "none"}


def by_token(value: Any, count: int) -> Any:
    """[tokens, width], from a tensor whose heads may come before its tokens. None where its shape does not say."""
    shape = value.shape[1:] if value.shape[0] == 1 and value.ndim > 2 else value.shape
    axes = [axis for axis, size in enumerate(shape[:-1]) if size == count]
    if value.dtype.kind != "f" or not axes or (len(axes) > 1 and count > 1):
        return None
    return value.reshape(shape).swapaxes(0, axes[0]).reshape(count, -1)


def keep_cache(recording: Recording, outputs: dict[str, Any], count: int, config: dict[str, Any]) -> None:
    """The cache's newest rows are the keys after RoPE and the values, even where attention is one fused node."""
    heads = config.get("num_key_value_heads")
    has_rope = any(re.search("rope|rotary", key) for key in config)
    for name, value in outputs.items():
        found = PAST.fullmatch(name.replace("present", "past_key_values"))
        if not found or value.ndim != 4 or "kv_lora_rank" in config or heads not in (None, value.shape[1]):
            continue
        if found[2] == "value" or has_rope:
            step = f"layers.{found[1]}.{'v' if found[2] == 'value' else 'k_post_rope'}"
            recording.keep(step, value[0, :, -count:].swapaxes(0, 1).reshape(min(count, value.shape[2]), -1), name)


def record(path: Path, recording: Recording, folder: Path) -> None:
    require("onnx", "onnxruntime", "tokenizers", "safetensors")
    import numpy as np
    import onnx
    import onnxruntime
    from tokenizers import Tokenizer

    request = recording.request
    provider = choose_provider(request.get("provider", "CPU"))
    tokenizer_file, config_file = beside(path, "tokenizer.json"), beside(path, "config.json")
    if tokenizer_file is None:
        raise ValueError(
            f"There is no tokenizer.json beside {path.name}, or in the folder above. Copy the model's there"
        )
    tokenizer = Tokenizer.from_file(str(tokenizer_file))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    prompt = tokenizer.encode(request["prompt"], add_special_tokens="messages" not in request).ids
    config = json.loads(config_file.read_bytes()) if config_file else {}
    config = config.get("text_config", config)

    models = branches(onnx.load(str(path), format="protobuf", load_external_data=False))
    inputs, results = ([value.name for value in values] for values in (models[0].graph.input, models[0].graph.output))
    if TOKENS not in inputs:
        raise ValueError(f"It takes {', '.join(inputs[:3])}, and no {TOKENS}. Only text models are recorded")
    has_cache = any(name.startswith("past") for name in inputs)
    is_decoder = has_cache or not re.search("Masked|Classif", str(config.get("architectures")))
    last = "logits" if is_decoder and "logits" in results else results[0]
    refuse_static_quantization(models[0].graph)
    recording.metadata |= describe_rounding(models[0].graph)

    # The first run is of the file as it is. Each tensor that is given out keeps the nodes around it from being fused.
    alone, call = open_session(str(path), path, provider), Caller(config)
    passes: list[list[int]] = []
    rows: list[Any] = []

    def forward(fed: list[int]) -> Any:
        output = call(alone, fed)[last]
        passes.append(fed)
        rows.append(output.reshape(-1, output.shape[-1])[-1])
        return rows[-1]

    positions = config.get("max_position_embeddings") or config.get("n_positions") or sys.maxsize
    recording.decode(prompt, forward, positions, has_cache)
    np.array(rows, "<f4").tofile(folder / "alone.f32")
    alone, call = None, Caller(config)
    rows.clear()

    for index, fed in enumerate(passes):
        if index < len(models):
            graph = models[index].graph
            follow_links(graph, path)
            steps = find_steps(graph, TOKENS, config)
            graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(steps.values()) - set(results))
            session = open_session(models[index].SerializeToString(), path, provider)
        outputs = call(session, fed)
        rows.append(outputs[last].reshape(-1, outputs[last].shape[-1])[-1])
        ending = {"logits": last} if last == "logits" and is_decoder else {}
        if last in ("last_hidden_state", "token_embeddings"):
            ending["final_norm"] = last
        for step, name in (steps | ending).items():
            is_last_row = step in ("logits", "final_norm") and outputs[name].size == outputs[name].shape[-1]
            if (values := by_token(outputs[name], 1 if is_last_row else len(fed))) is not None:
                recording.keep(step, values, name)
        keep_cache(recording, outputs, len(fed), config)
        if (vector := outputs.get("sentence_embedding")) is not None:
            step = "normalized" if abs(np.linalg.norm(vector) - 1) < 0.01 else "pooled"
            recording.keep(step, vector, "sentence_embedding")
    np.array(rows, "<f4").tofile(folder / "watched.f32")

    if not any(step.endswith("layer_output") for step in steps):
        recording.metadata["notes"].append(
            f"The nodes of {path.name} do not name their modules, so only its outputs were recorded. "
            "An export from PyTorch, before any optimizer, names them."
        )
    recording.metadata["runtime"] = f"onnxruntime {onnxruntime.__version__}"
    recording.metadata["backend"] = provider.removesuffix("ExecutionProvider")


if __name__ == "__main__":
    main(record)
