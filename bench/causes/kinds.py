"""Mistakes of wiring, layout, sums, in-place writes and precision, each at a random place and of a random size."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Any

import torch
from planters import Planter, in_attention, in_rope
from runtime import Fault, Runtime

# Each cause's planters, of which a run draws one.
KINDS: dict[str, list[Planter]] = {}
Edit = Callable[[Any], Any]


def plants(cause: str) -> Callable[[Planter], Planter]:
    def register(planter: Planter) -> Planter:
        KINDS.setdefault(cause, []).append(planter)
        return planter

    return register


def modules_of(run: Runtime, layer: Any) -> dict[str, Any]:
    return run.projections(layer) | run.norms(layer)


def around(run: Runtime, name: str, note: str, change: Callable[[Edit, Any], Any], phase: str = "both") -> Fault:
    """`change(forward, input)` stands for the module."""

    def plant(layer: Any) -> None:
        module = modules_of(run, layer)[name]
        forward = module.forward
        run.set(module, "forward", lambda values: change(forward, values))

    return Fault(f"{name} {note}", plant, phase=phase)


def any_module(run: Runtime, rng: Random) -> str:
    """One whose output is [batch, tokens, width]."""
    return rng.choice([name for name in modules_of(run, run.layers[0]) if not name.endswith(("q_norm", "k_norm"))])


def any_range(rng: Random, length: int) -> slice:
    size = rng.choice([size for size in (2, 4, 8, 16, 32, 64, rng.randrange(2, length // 2)) if size < length])
    first = rng.choice([0, length - size, size * rng.randrange(length // size), rng.randrange(length - size)])
    return slice(first, first + size)


def width_of(run: Runtime, name: str, axis: int = 0) -> int:
    module = modules_of(run, run.layers[0])[name]
    return int(run.matrix(module).shape[axis] if module.weight.ndim == 2 else module.weight.shape[0])


def with_part(values: Any, part: Any, new: Any) -> Any:
    changed = values.clone()
    changed[part] = new
    return changed


def in_rotation(run: Runtime, note: str, change: Callable[[Edit, Any, Any, Any], Any]) -> Fault | None:
    """`change(rotate, x, cos, sin)` stands for RoPE, on queries and keys of [batch, heads, tokens, size]."""
    rotate = run.rotate
    if rotate is None:
        return None

    def changed(q: Any, k: Any, cos: Any, sin: Any) -> Any:
        return tuple(change(lambda x: rotate(x, x, cos, sin)[0], x, cos[:, None], sin[:, None]) for x in (q, k))

    return Fault(note, lambda _: run.set(run, "rotate", changed))


def in_layer_output(run: Runtime, note: str, change: Callable[[Any, dict[str, Any]], Any]) -> Fault:
    """`change(output, seen)` stands for the layer's output. `seen` holds what its branches read and gave."""

    def plant(layer: Any) -> None:
        seen: dict[str, Any] = {}
        ffn_norm = layer.ln_2 if run.is_gpt2 else getattr(layer, "pre_feedforward_layernorm", None)
        ffn_norm = ffn_norm or layer.post_attention_layernorm
        run.hook(run.attention_of(layer), lambda _, __, output: seen.update(attention=output[0]))
        run.hook(ffn_norm, lambda _, inputs, output: seen.update(stream=inputs[0], normed=output))
        run.hook(layer.mlp, lambda _, __, output: seen.update(ffn=output))
        branch_end = getattr(layer, "post_feedforward_layernorm", layer.mlp)
        run.hook(branch_end, lambda _, __, output: seen.update(branch=output))
        run.hook(layer, lambda _, __, output: change(output, seen))

    return Fault(note, plant)


@plants("stage-repeated")
def rope_twice(run: Runtime, _: Random) -> Fault | None:
    return in_rotation(run, "RoPE twice", lambda rotate, x, *_: rotate(rotate(x)))


@plants("stage-repeated")
def module_twice(run: Runtime, rng: Random) -> Fault | None:
    name = rng.choice([*run.norms(run.layers[0]), "o_proj"])
    return around(run, name, "twice", lambda forward, x: forward(forward(x))) if is_square(run, name) else None


def is_square(run: Runtime, name: str) -> bool:
    return width_of(run, name, 0) == width_of(run, name, 1)


@plants("stage-skipped")
def projection_skipped(run: Runtime, _: Random) -> Fault | None:
    return around(run, "o_proj", "skipped", lambda _, x: x) if is_square(run, "o_proj") else None


@plants("stage-skipped")
def activation_skipped(run: Runtime, _: Random) -> Fault | None:
    def plant(layer: Any) -> None:
        run.set(layer.mlp.act if run.is_gpt2 else layer.mlp.act_fn, "forward", lambda x: x)

    return Fault("no activation", plant)


@plants("stage-skipped")
def residual_skipped(run: Runtime, _: Random) -> Fault | None:
    return in_layer_output(run, "no residual", lambda _, seen: seen["branch"])


@plants("stage-moved")
def norm_after_rope(run: Runtime, _: Random) -> Fault | None:
    rotate = run.rotate
    if rotate is None or not hasattr(run.layers[0].self_attn, "q_norm"):
        return None

    def plant(layer: Any) -> None:
        norms = [layer.self_attn.q_norm, layer.self_attn.k_norm]
        forwards = [norm.forward for norm in norms]
        for norm in norms:
            run.set(norm, "forward", lambda x: x)
        run.set(run, "rotate", lambda *inputs: [forward(x) for forward, x in zip(forwards, rotate(*inputs))])

    return Fault("Q/K norm after RoPE", plant)


@plants("stage-moved")
def activation_after_gate(run: Runtime, _: Random) -> Fault | None:
    def plant(layer: Any) -> None:
        mlp = layer.mlp
        run.set(mlp, "forward", lambda x: mlp.down_proj(mlp.act_fn(mlp.gate_proj(x) * mlp.up_proj(x))))

    return None if run.is_gpt2 else Fault("activation after the gate", plant)


@plants("wrong-input")
def residual_from_norm(run: Runtime, _: Random) -> Fault | None:
    return in_layer_output(run, "normed residual", lambda output, seen: output - seen["stream"] + seen["normed"])


@plants("wrong-input")
def ffn_on_other_value(run: Runtime, rng: Random) -> Fault | None:
    is_output = rng.random() < 0.5

    def plant(layer: Any) -> None:
        seen: list[Any] = []
        first_norm = layer.ln_1 if run.is_gpt2 else layer.input_layernorm
        run.hook(first_norm, lambda _, inputs, output: seen.append(output if is_output else inputs[0]))
        up = run.projections(layer)["up_proj"]
        product = up.forward
        run.set(up, "forward", lambda _: product(seen[0]))

    return Fault(f"up_proj reads {'input_norm' if is_output else 'the stream'}", plant)


@plants("wrong-input")
def keys_for_values(run: Runtime, rng: Random) -> Fault | None:
    reads = rng.choice([lambda k, v: (v, k), lambda k, v: (k, k)])
    return noted(in_attention(run, reads=reads), "keys as values")


def noted(fault: Fault, note: str) -> Fault:
    fault.note = note
    return fault


@plants("branch-scaled")
def branch_scaled(run: Runtime, rng: Random) -> Fault | None:
    branch, factor = rng.choice(["attention", "ffn"]), rng.choice([2, 4, 0.5, round(rng.uniform(1.2, 3), 2)])
    return in_layer_output(run, f"{branch} x {factor}", lambda output, seen: output + (factor - 1) * seen[branch])


@plants("in-place")
def rope_in_place(run: Runtime, rng: Random) -> Fault | None:
    backwards = rng.random() < 0.3

    def rotate_in_place(_: Edit, x: Any, cos: Any, sin: Any) -> Any:
        (first, second), cos, sin = x.chunk(2, -1), cos.chunk(2, -1)[0], sin.chunk(2, -1)[0]
        if backwards:
            second = second * cos + first * sin
            return torch.cat([first * cos - second * sin, second], -1)
        first = first * cos - second * sin
        return torch.cat([first, second * cos + first * sin], -1)

    return in_rotation(run, f"in place, backwards {backwards}", rotate_in_place)


@plants("in-place")
def module_in_place(run: Runtime, rng: Random) -> Fault | None:
    name, tile = rng.choice(["o_proj", next(iter(run.norms(run.layers[0])))]), rng.choice([16, 32, 64])

    def overwrite(forward: Edit, x: Any) -> Any:
        buffer = x.clone()
        for first in range(0, x.shape[-1], tile):
            buffer[..., first : first + tile] = forward(buffer)[..., first : first + tile]
        return buffer

    return around(run, name, f"in place by {tile}", overwrite) if is_square(run, name) else None


@plants("sum-terms")
def inputs_miscounted(run: Runtime, rng: Random) -> Fault | None:
    name, factor = rng.choice(list(run.projections(run.layers[0]))), rng.choice([0, 0, 2])
    part = any_range(rng, width_of(run, name, 1))
    if rng.random() < 0.2:
        every = rng.choice([2, 4, 8, 32])
        part = slice(rng.randrange(every), None, every)
    return around(run, name, f"{part} x {factor}", lambda f, x: f(with_part(x, (..., part), factor * x[..., part])))


@plants("sum-terms")
def keys_miscounted(run: Runtime, rng: Random) -> Fault | None:
    first, size, factor = rng.randrange(2, 12), rng.choice([2, 4, 8]), rng.choice([0, 0, 2])
    fault = in_attention(run, counts=lambda keys: torch.where((keys >= first) & (keys < first + size), factor, 1.0))
    return noted(fault, f"keys {first} to {first + size - 1} x {factor}")


@plants("sum-terms")
def squares_left_out(run: Runtime, rng: Random) -> Fault | None:
    name = rng.choice(list(run.norms(run.layers[0])))
    part = any_range(rng, width_of(run, name))

    def normalize(forward: Edit, x: Any) -> Any:
        squares = x.float().square()
        whole, partial = squares.mean(-1, keepdim=True), with_part(squares, (..., part), 0).mean(-1, keepdim=True)
        epsilon = run.config.rms_norm_eps
        return (forward(x) * ((whole + epsilon) / (partial + epsilon)).sqrt()).to(x.dtype)

    return None if run.is_gpt2 else around(run, name, f"without the squares {part}", normalize)


@plants("value-layout")
def rows_of_other_tokens(run: Runtime, rng: Random) -> Fault | None:
    first = rng.choice([4, 8, 8, rng.randrange(2, 13)])
    sources = {"chunk": lambda at: at % first, "late": lambda at: at - (at >= first).long()}
    name = rng.choice(list(sources))
    moved = lambda forward, x: forward(x)[:, sources[name](torch.arange(x.shape[1]))]
    return around(run, any_module(run, rng), f"{name} {first}", moved, "prefill")


@plants("value-layout")
def heads_misplaced(run: Runtime, rng: Random) -> Fault | None:
    heads = width_of(run, "o_proj", 1) // run.head_dim
    order, (one, other) = list(range(heads)), rng.sample(range(heads), 2)
    order[one], order[other] = other, one
    layouts = {
        "not transposed": lambda x: x.transpose(1, 2),
        "size first": lambda x: x.transpose(2, 3),
        f"{one} for {other}": lambda x: x[:, :, order],
    }
    name = rng.choice(list(layouts))
    misread = lambda forward, x: forward(layouts[name](x.unflatten(-1, (heads, -1))).reshape(x.shape))
    return around(run, "o_proj", f"heads {name}", misread)


@plants("value-layout")
def columns_misplaced(run: Runtime, rng: Random) -> Fault | None:
    name = rng.choice(["o_proj", "down_proj"])
    part = any_range(rng, width_of(run, name))
    size = part.stop - part.start
    source = rng.randrange(width_of(run, name) - size)

    def copied(y: Any) -> Any:
        return with_part(y, (..., part), y[..., source : source + size])

    return around(run, name, f"columns {part} from {source}", lambda forward, x: copied(forward(x)))


@plants("value-layout")
def positions_restart(run: Runtime, rng: Random) -> Fault | None:
    chunk = rng.choice([4, 8, rng.randrange(3, 13)])
    return in_rope(run, f"positions % {chunk}", place=lambda positions: positions % chunk)


@plants("values-unwritten")
def rows_unwritten(run: Runtime, rng: Random) -> Fault | None:
    first = rng.randrange(2, 12)
    part = (slice(None), slice(first, rng.choice([None, first + rng.randrange(1, 4)])))
    emptied = lambda forward, x: with_part(forward(x), part, 0)
    return around(run, any_module(run, rng), f"rows {part[1]} zero", emptied, "prefill")


@plants("values-unwritten")
def columns_unwritten(run: Runtime, rng: Random) -> Fault | None:
    name = rng.choice([name for name in run.norms(run.layers[0]) if "self_attn" not in name])
    part, is_stale = (..., any_range(rng, width_of(run, name))), rng.random() < 0.5
    unwritten = lambda forward, x: with_part(forward(x), part, x[part] if is_stale else 0)
    return around(run, name, f"columns {part[1]} {'stale' if is_stale else 'zero'}", unwritten)


@plants("values-unwritten")
def heads_unrotated(run: Runtime, rng: Random) -> Fault | None:
    part = (slice(None), slice(rng.choice([1, 2]), None))
    return in_rotation(run, f"heads {part[1]} unrotated", lambda rotate, x, *_: with_part(rotate(x), part, x[part]))


def through_integers(values: Any, bits: int, group: int, is_symmetric: bool) -> Any:
    groups = values.float().unflatten(-1, (-1, group))
    low = 0 if is_symmetric else groups.amin(-1, keepdim=True)
    step = (groups - low).abs().amax(-1, keepdim=True) / (2 ** (bits - is_symmetric) - 1)
    return (((groups - low) / step.clamp(min=1e-30)).round() * step + low).flatten(-2).to(values.dtype)


@plants("narrow-type")
def cache_quantized(run: Runtime, rng: Random) -> Fault | None:
    form = rng.choice([4, 4, 3, 5, 8]), rng.choice([32, run.head_dim]), rng.random() < 0.5
    which = rng.choice(["kv", "kv", "k", "v"])

    def reads(*cached: Any) -> Any:
        return [through_integers(x, *form) if name in which else x for name, x in zip("kv", cached)]

    return noted(in_attention(run, reads=reads), f"{which} in {form}")


@plants("narrow-type")
def value_narrowed(run: Runtime, rng: Random) -> Fault | None:
    types = [torch.float8_e4m3fn, torch.float8_e5m2, *([torch.bfloat16, torch.float16] * (run.precision == "f32"))]
    narrow = rng.choice(types)
    return around(run, any_module(run, rng), str(narrow), lambda forward, x: forward(x).to(narrow).to(x.dtype))


@plants("narrow-type")
def accumulator_narrowed(run: Runtime, rng: Random) -> Fault | None:
    name, tile = rng.choice(list(run.projections(run.layers[0]))), rng.choice([1, 8, 16, 32])
    narrow = rng.choice([torch.float16, torch.bfloat16])

    def multiply(_: Edit, x: Any) -> Any:
        module = run.projections(run.layers[run.layer_index])[name]
        total = torch.zeros(())
        for inputs, weights in zip(x.split(tile, -1), run.matrix(module).split(tile, -1)):
            total = (total + inputs @ weights.T).to(narrow).float()
        return total if module.bias is None else total + module.bias

    return around(run, name, f"summed in {narrow} by {tile}", multiply) if run.precision == "f32" else None
