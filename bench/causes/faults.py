"""One function for each cause: it draws the fault's values, or returns None where the model cannot have it."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import Any

import torch
import torch.nn.functional as F
from planters import Planter, in_attention, in_logits, in_matrix, in_norms, in_rope, log_uniform
from runtime import Fault, Runtime

PLANTERS: dict[str, Planter] = {}
UNLISTED = "unlisted"


def plants(planter: Planter) -> Planter:
    PLANTERS[planter.__name__.replace("_", "-")] = planter
    return planter


def adds_bos(run: Runtime) -> bool:
    return bool(run.tokenizer("a").input_ids[0] == run.tokenizer.bos_token_id)


@plants
def bos_missing(run: Runtime, _: Random) -> Fault | None:
    return Fault("", encode=lambda text: run.tokenizer(text).input_ids[1:]) if adds_bos(run) else None


@plants
def bos_doubled(run: Runtime, _: Random) -> Fault | None:
    bos = run.tokenizer.bos_token_id
    return Fault("", encode=lambda text: [bos, *run.tokenizer(text).input_ids]) if adds_bos(run) else None


@plants
def special_tokens(run: Runtime, _: Random) -> Fault | None:
    return Fault("", encode=lambda text: run.tokenizer(text, split_special_tokens=True).input_ids)


@plants
def tokenizer_rules(run: Runtime, rng: Random) -> Fault | None:
    cut = rng.randrange(2, 30)

    def in_two_parts(text: str) -> list[int]:
        return [*run.tokenizer(text[:cut]).input_ids, *run.tokenizer(text[cut:], add_special_tokens=False).input_ids]

    if rng.random() < 0.3:
        return Fault("leading space", encode=lambda text: run.tokenizer(" " + text).input_ids)
    return Fault(f"cut at {cut}", encode=in_two_parts)


@plants
def chat_template(run: Runtime, rng: Random) -> Fault | None:
    edits: list[Callable[[str], str]] = [
        str.rstrip,
        lambda text: text.replace("user", "human"),
        lambda text: text.replace("\n", "\n\n"),
    ]
    return Fault("", render=rng.choice(edits)) if run.tokenizer.chat_template else None


@plants
def weight_transposed(run: Runtime, rng: Random) -> Fault | None:
    return in_matrix(run, rng, "transposed", lambda matrix: matrix.T.reshape(matrix.shape))


@plants
def weight_swapped(run: Runtime, rng: Random) -> Fault | None:
    if run.is_gpt2 or rng.random() < 0.5:
        name = rng.choice(list(run.projections(run.layers[0])))

        def from_next_layer(layer: Any) -> None:
            other = run.layers[(run.layer_index + 1) % len(run.layers)]
            for part, value in run.projections(other)[name].named_parameters():
                run.set(run.projections(layer)[name], part, value)

        return Fault(f"{name} from the next layer", from_next_layer)
    pair = rng.choice([("gate_proj", "up_proj"), ("k_proj", "v_proj")])

    def swap(layer: Any) -> None:
        first, second = (run.projections(layer)[name] for name in pair)
        weights = first.weight, second.weight
        run.set(first, "weight", weights[1])
        run.set(second, "weight", weights[0])

    return Fault(" with ".join(pair), swap)


@plants
def qk_permutation(run: Runtime, rng: Random) -> Fault | None:
    inner = rng.choice([(2, run.head_dim // 2), (run.head_dim // 2, 2)])

    def plant(layer: Any) -> None:
        for name in ["q_proj", "k_proj"]:
            module = run.projections(layer)[name]
            run.edit_matrix(
                module, lambda rows: rows.reshape(-1, *inner, rows.shape[1]).transpose(1, 2).reshape(rows.shape)
            )

    return None if run.is_gpt2 else Fault(str(inner), plant)


@plants
def bias_missing(run: Runtime, rng: Random) -> Fault | None:
    biased = [name for name, module in run.projections(run.layers[0]).items() if module.bias is not None]
    if not biased:
        return None
    name = rng.choice(biased)
    return Fault(
        name, lambda layer: run.set(run.projections(layer)[name], "bias", 0 * run.projections(layer)[name].bias)
    )


@plants
def dtype_misread(run: Runtime, rng: Random) -> Fault | None:
    if run.is_quantized:
        return None
    return in_matrix(run, rng, "BF16 as F16", lambda matrix: matrix.bfloat16().view(torch.float16).to(matrix.dtype))


@plants
def quant_layout(run: Runtime, rng: Random) -> Fault | None:
    if run.precision != "q4_0":
        return None
    return in_matrix(run, rng, "nibbles", lambda matrix: run.through_q4(matrix, lambda pairs: pairs << 4 | pairs >> 4))


@plants
def weight_corrupt(run: Runtime, rng: Random) -> Fault | None:
    first, count, value = rng.randrange(32), rng.randrange(1, 32), log_uniform(rng, 5, 500)

    def zero_rows(matrix: Any) -> Any:
        matrix[first : first + count] = 0
        return matrix

    def one_value(matrix: Any) -> Any:
        matrix[first, count] = value
        return matrix

    edit = rng.choice([zero_rows, one_value])
    return in_matrix(run, rng, f"{edit.__name__} {first} {count} {value}", edit, ["v_proj", "o_proj", "down_proj"])


@plants
def embedding_scale(run: Runtime, rng: Random) -> Fault | None:
    factor, table = log_uniform(rng, 0.03, 30), run.model.get_input_embeddings()
    look_up = table.forward
    return Fault(f"x {factor}", outside=lambda: run.set(table, "forward", lambda ids: look_up(ids) * factor))


@plants
def norm_offset(run: Runtime, rng: Random) -> Fault | None:
    shift = rng.choice([1, -1]) if run.config.model_type == "gemma3_text" else 1
    return in_norms(run, rng, f"{shift:+}", lambda norm: run.set(norm, "weight", norm.weight + shift))


@plants
def norm_epsilon(run: Runtime, rng: Random) -> Fault | None:
    value = log_uniform(rng, 1e-8, 1e-2)
    return in_norms(
        run, rng, str(value), lambda norm: run.set(norm, "eps" if hasattr(norm, "eps") else "variance_epsilon", value)
    )


@plants
def norm_skipped(run: Runtime, rng: Random) -> Fault | None:
    return in_norms(run, rng, "skipped", lambda norm: run.set(norm, "forward", lambda values: values), may_be_all=False)


@plants
def rope_pairing(run: Runtime, _: Random) -> Fault | None:
    rotate = run.rotate

    def adjacent(q: Any, k: Any, cos: Any, sin: Any) -> Any:
        assert rotate is not None
        halves = [x.unflatten(-1, (-1, 2)).transpose(-1, -2).flatten(-2) for x in (q, k)]
        return tuple(x.unflatten(-1, (2, -1)).transpose(-1, -2).flatten(-2) for x in rotate(*halves, cos, sin))

    return None if run.is_gpt2 else Fault("", lambda _: run.set(run, "rotate", adjacent))


@plants
def rope_theta(run: Runtime, rng: Random) -> Fault | None:
    theta = log_uniform(rng, 1e3, 1e7)
    return in_rope(run, str(theta), lambda parameters: parameters | {"rope_theta": theta})


@plants
def rope_scaling(run: Runtime, rng: Random) -> Fault | None:
    scaling = {
        "rope_type": rng.choice(["default", "linear", "yarn", "llama3"]),
        "factor": log_uniform(rng, 1.5, 32),
        "original_max_position_embeddings": rng.choice([32, 100, 256]),
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
    }
    return in_rope(run, str(scaling), lambda parameters: parameters | scaling)


@plants
def rope_partial(run: Runtime, rng: Random) -> Fault | None:
    size = 2 * rng.randrange(2, run.head_dim // 2)
    return in_rope(run, str(size), size=size)


@plants
def position_offset(run: Runtime, rng: Random) -> Fault | None:
    stride, offset = rng.choice([(1, 1), (1, rng.randrange(2, 100)), (0, rng.randrange(5))])
    if not run.is_gpt2:
        return in_rope(run, f"{stride} i + {offset}", place=lambda positions: stride * positions + offset)
    look_up = run.body.wpe.forward
    return Fault(
        f"{stride} i + {offset}",
        outside=lambda: run.set(run.body.wpe, "forward", lambda at: look_up(stride * at + offset)),
    )


@plants
def attention_scale(run: Runtime, rng: Random) -> Fault | None:
    return in_attention(run, scale=log_uniform(rng, 0.2, 5) * run.head_dim**-0.5)


@plants
def gqa_mapping(run: Runtime, _: Random) -> Fault | None:
    return in_attention(run, tiled_heads=True)


@plants
def causal_mask(run: Runtime, rng: Random) -> Fault | None:
    return in_attention(run, "prefill", lookahead=rng.choice([1, 2, 10**6]))


@plants
def sliding_window(run: Runtime, rng: Random) -> Fault | None:
    return in_attention(run, window=rng.choice([None, rng.randrange(2, 24), rng.randrange(2, 24)]))


@plants
def kv_cache(run: Runtime, rng: Random) -> Fault | None:
    forms: list[dict[str, int]] = [{"lookahead": -1}, {"window": 1}, {"first_key": rng.randrange(1, 10)}]
    return in_attention(run, "decode", **rng.choice(forms))


@plants
def softcap(run: Runtime, rng: Random) -> Fault | None:
    cap = log_uniform(rng, 3, 100)
    if rng.random() < 0.5:
        return in_attention(run, softcap=cap)
    return in_logits(run, f"logits {cap}", lambda logits: cap * torch.tanh(logits / cap))


@plants
def activation(run: Runtime, rng: Random) -> Fault | None:
    functions = {"silu": F.silu, "gelu": F.gelu, "relu": F.relu, "quick": lambda x: x * torch.sigmoid(1.702 * x)}
    name = rng.choice(list(functions))
    return Fault(
        name, lambda layer: run.set(layer.mlp.act if run.is_gpt2 else layer.mlp.act_fn, "forward", functions[name])
    )


@plants
def output_head(run: Runtime, _: Random) -> Fault | None:
    table = run.model.get_input_embeddings().weight
    return (
        None
        if run.config.tie_word_embeddings
        else Fault("", outside=lambda: run.set(run.model.lm_head, "weight", table))
    )


@plants
def vocab_padding(run: Runtime, rng: Random) -> Fault | None:
    lost = rng.randrange(1, 64)
    return in_logits(run, f"last {lost}", lambda logits: F.pad(logits[..., :-lost], (0, lost)))


@plants
def repetition_penalty(_: Runtime, rng: Random) -> Fault | None:
    penalty = log_uniform(rng, 1.1, 8)

    def choose(logits: Any, seen: list[int]) -> int:
        for token in set(seen):
            logits[token] *= 1 / penalty if logits[token] > 0 else penalty
        return int(logits.argmax())

    return Fault(str(penalty), choose=choose)


@plants
def sampler(_: Runtime, rng: Random) -> Fault | None:
    temperature, generator = log_uniform(rng, 0.7, 3), torch.Generator().manual_seed(rng.randrange(2**31))
    return Fault(
        str(temperature),
        choose=lambda logits, _: int(torch.multinomial((logits / temperature).softmax(-1), 1, generator=generator)),
    )


@plants
def stop_tokens(_: Runtime, rng: Random) -> Fault | None:
    early = rng.choice([None, rng.randrange(1, 6)])
    return Fault(f"stops at step {early}", stops_at=lambda step, _: step == early)


@plants
def unlisted(run: Runtime, rng: Random) -> Fault | None:
    """Faults that no cause describes. None may be confirmed."""
    size, seed = log_uniform(rng, 0.02, 1), rng.randrange(2**31)

    def noise(matrix: Any) -> Any:
        drawn = torch.randn(matrix.shape, generator=torch.Generator().manual_seed(seed))
        return matrix + (size * matrix.float().std() * drawn).to(matrix.dtype)

    edits = {"noise": noise, "scaled": lambda matrix: matrix * (1 + size), "rolled": lambda matrix: matrix.roll(1, 1)}
    name = rng.choice(list(edits))
    return in_matrix(run, rng, f"{name} {size}", edits[name], ["v_proj", "o_proj", "up_proj", "down_proj"])
