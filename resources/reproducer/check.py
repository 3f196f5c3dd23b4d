"""Checks an output against reproducer.safetensors, which lies beside this file. Needs NumPy and safetensors.

    python check.py                the output that the runtime gave
    python check.py OUTPUT         yours: a .npy, or safetensors with one tensor or with one of the stage's name
    python check.py OUTPUT NAME    the tensor of that name in a safetensors file
    python check.py --recompute    the output of the plain NumPy operations below

OUTPUT is [tokens, columns]: the compared values alone, the last operation's output, or the runtime's whole tensor.
The exit code is 0 for a right output, 1 for a wrong one, and 2 where it cannot be read.
"""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

Array = Any
Json = dict[str, Any]

FILE = Path(__file__).with_name("reproducer.safetensors")


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: 0.5 * x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))),
    "gelu_tanh": lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))),
    "quick_gelu": lambda x: x * sigmoid(1.702 * x),
    "relu": lambda x: np.maximum(x, 0),
    "relu2": lambda x: np.maximum(x, 0) ** 2,
    "sigmoid": sigmoid,
    "identity": lambda x: x,
}


def norm(step: Json, inputs: list[Array], weights: list[Array]) -> Array:
    settings = step["settings"]
    runs = inputs[0].reshape(-1, settings["size"])
    if settings["kind"] == "layer":
        runs = runs - runs.mean(axis=1, keepdims=True)
    runs = runs / np.sqrt((runs**2).mean(axis=1, keepdims=True) + settings["epsilon"])
    factors = (weights[0] if weights else 1) + settings["weightOffset"]
    return (runs * factors + sum(weights[1:])).reshape(inputs[0].shape)


def rope(step: Json, inputs: list[Array], _: list[Array]) -> Array:
    settings = step["settings"]
    heads = inputs[0].reshape(len(inputs[0]), -1, settings["headDim"])
    angles = np.outer(settings["positions"], settings["frequencies"])[:, None, :]  # [tokens, 1, pairs]
    cos, sin = (np.reshape(settings["amplitudes"], (-1, 1, 1)) * wave(angles) for wave in (np.cos, np.sin))
    pairs = np.arange(angles.shape[2])
    stride, distance = (1, len(pairs)) if settings["pairing"] == "half" else (2, 1)
    first = settings.get("firstDim", 0) + stride * pairs
    second = first + distance
    turned = heads.copy()
    turned[..., first] = heads[..., first] * cos - heads[..., second] * sin
    turned[..., second] = heads[..., second] * cos + heads[..., first] * sin
    return turned.reshape(inputs[0].shape)


def attention(step: Json, inputs: list[Array], weights: list[Array]) -> Array:
    settings = step["settings"]
    heads, kv_heads = settings["numHeads"], settings["numKvHeads"]
    queries = inputs[0].reshape(len(inputs[0]), heads, -1)
    keys, values = (np.repeat(one.reshape(len(one), kv_heads, -1), heads // kv_heads, axis=1) for one in inputs[1:])
    scores = np.einsum("qhd,khd->hqk", queries, keys) * settings["scale"]
    if settings["softcap"]:
        scores = settings["softcap"] * np.tanh(scores / settings["softcap"])
    age = np.arange(*step["tokens"])[:, None] - np.arange(len(keys))  # [queries, keys]
    is_seen = ((age >= 0) | (not settings["causal"])) & (age < (settings["window"] or math.inf))
    scores = np.where(is_seen, scores, -math.inf)
    # A sink is the score of one more key, which has no value.
    sinks = weights[0].reshape(-1, 1, 1) if weights else -math.inf
    highest = np.maximum(scores.max(axis=2, keepdims=True), sinks)
    odds = np.exp(scores - highest)
    shares = odds / (odds.sum(axis=2, keepdims=True) + np.exp(sinks - highest))
    return np.einsum("hqk,khd->qhd", shares, values).reshape(len(queries), -1)


def activation(step: Json, inputs: list[Array], _: list[Array]) -> Array:
    return ACTIVATIONS[step["settings"]["activation"]](inputs[0]) * math.prod(inputs[1:])


def softcap(step: Json, inputs: list[Array], _: list[Array]) -> Array:
    cap = step["settings"]["cap"]
    return cap * np.tanh(step["settings"]["factor"] * inputs[0] / cap)


OPERATIONS: dict[str, Callable[[Json, list[Array], list[Array]], Array]] = {
    "embed": lambda step, _, rows: rows[0] * step["settings"]["scale"] + sum(rows[1:]),
    "linear": lambda _, inputs, weights: inputs[0] @ weights[0].T + sum(weights[1:]),
    "sum": lambda step, inputs, _: inputs[0] + step["settings"]["scale"] * inputs[1],
    "scale": lambda step, inputs, weights: inputs[0] * step["settings"]["factor"] * math.prod(weights),
    "copy": lambda _, inputs, __: inputs[0],
    "norm": norm,
    "rope": rope,
    "attention": attention,
    "activation": activation,
    "softcap": softcap,
}


def within(part: Json, whole: Json, axis: str) -> slice:
    return slice(part[axis][0] - whole[axis][0], part[axis][1] - whole[axis][0])


def recompute(description: Json, tensors: dict[str, Array]) -> Array:
    """The last operation's output, in F64."""
    parts = {part["name"]: part for part in description["inputs"] + description["steps"]}
    values = {name: tensor.astype(np.float64) for name, tensor in tensors.items()}

    def read(part: Json) -> Array:
        whole = parts[part["name"]]
        return values[part["name"]][within(part, whole, "tokens"), within(part, whole, "columns")]

    for step in description["steps"]:
        if step["operation"] not in OPERATIONS:
            raise ValueError(f"this script has no form of the operation '{step['operation']}'")
        inputs, weights = [read(part) for part in step["reads"]], [values[name] for name in step["weights"]]
        values[step["name"]] = OPERATIONS[step["operation"]](step, inputs, weights)
    return values[description["output"]["name"]]


def load_output(path: str, name: str) -> Array:
    if path.endswith(".npy"):
        return np.load(path)
    with safe_open(path, "numpy") as file:
        names = list(file.keys())
        return file.get_tensor(names[0] if len(names) == 1 else name)


def compared_values(output: Array, description: Json) -> Array:
    part, last = description["output"], description["steps"][-1]
    values = np.atleast_2d(output)
    values = values.reshape(-1, values.shape[-1])
    slices = []
    for length, axis in zip(values.shape, ("tokens", "columns")):
        wholes = [one for one in (part, last) if length == one[axis][1] - one[axis][0]]
        if not wholes and length < part[axis][1]:
            raise ValueError(f"an output of shape {list(output.shape)} lacks some of the {axis} {part[axis]}")
        slices.append(within(part, wholes[0], axis) if wholes else slice(*part[axis]))
    return values[tuple(slices)]


def main(arguments: list[str]) -> int:
    tensors = load_file(FILE)
    with safe_open(FILE, "numpy") as file:
        description = json.loads(file.metadata()["reproducer"])
    name, tolerance = description["output"]["name"], description["tolerance"]
    if not arguments:
        output = tensors["actual"]
    elif arguments[0] == "--recompute":
        output = recompute(description, tensors)
    else:
        output = load_output(arguments[0], arguments[1] if len(arguments) > 1 else name)

    expected, actual = tensors["expected"].astype(np.float64), compared_values(output, description)
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    is_right = bool(error <= tolerance)
    print(
        f"{'RIGHT' if is_right else 'WRONG'}: {name} has a relative error of {error:.3g}; {tolerance:.3g} is allowed."
    )
    with np.printoptions(precision=5, threshold=8, edgeitems=4, linewidth=120):
        print(f"expected {expected[0]}\nactual   {actual[0]}")
    return 0 if is_right else 1


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except (OSError, TypeError, ValueError, SafetensorError) as problem:
        print(f"Cannot check it: {problem}.\n\n{__doc__}", file=sys.stderr)
        sys.exit(2)
