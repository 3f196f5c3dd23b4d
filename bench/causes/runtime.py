"""A Transformers model whose steps can each be made to go wrong, in chosen layers and phases."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gguf
import torch
import transformers
from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "resources"))
from faultline_trace import Recorder, load

DECODE_STEPS = 6
FLOAT_PRECISIONS = ["f32", "f16", "bf16"]
# Computed with in f32, or in what follows the plus. Only q4_0 is stated in the trace; w8a8 also rounds each product's
# input to 8 bits.
QUANTIZED_PRECISIONS = ["q4_0", "int8", "int8+bf16", "w8a8", "int4", "int4+f16"]


def through_int8(rows: Any) -> Any:
    """One scale for each row, as torchao's weights and dynamic activations have."""
    step = rows.abs().amax(-1, keepdim=True).clamp(min=1e-30) / 127
    return (rows / step).round() * step


def through_int4(matrix: Any) -> Any:
    """A scale and an offset for each 64 values, as MLX has."""
    groups = matrix.reshape(-1, 64)
    low = groups.amin(1, keepdim=True)
    step = (groups.amax(1, keepdim=True) - low).clamp(min=1e-30) / 15
    return (((groups - low) / step).round() * step + low).reshape(matrix.shape)


@dataclass(frozen=True)
class Attention:
    """Query i sees key j where first_key <= j <= i + lookahead and i - j < window."""

    scale: float
    window: int | None
    softcap: float | None = None
    lookahead: int = 0
    first_key: int = 0
    tiled_heads: bool = False
    # What it finds in place of the cached keys and values, and how many times it counts each key.
    reads: Callable[[Any, Any], Any] | None = None
    counts: Callable[[Any], Any] | None = None


@dataclass
class Fault:
    """`in_layer` and `outside` change the model for one forward call, through `Runtime.set`."""

    note: str
    in_layer: Callable[[Any], None] | None = None
    outside: Callable[[], None] | None = None
    layers: list[int] = field(default_factory=list)
    phase: str = "both"
    encode: Callable[[str], list[int]] | None = None
    render: Callable[[str], str] | None = None
    choose: Callable[[Any, list[int]], int] | None = None
    stops_at: Callable[[int, int], bool] | None = None


class Runtime:
    def __init__(self, path: str, precision: str) -> None:
        self.path, self.precision = path, precision
        self.is_quantized = precision in QUANTIZED_PRECISIONS
        self.quantization, _, arithmetic = precision.partition("+") if self.is_quantized else ("", "", precision)
        self.arithmetic = arithmetic or "f32"
        self.model, self.tokenizer = load(path, self.arithmetic)
        self.model.requires_grad_(False)
        self.config = self.model.config
        self.is_gpt2 = self.config.model_type == "gpt2"
        self.body = self.model.base_model
        self.layers = self.body.h if self.is_gpt2 else self.body.layers
        self.head_dim: int = self.attention_of(self.layers[0]).head_dim
        self.code = sys.modules[type(self.model).__module__]
        self.rotate = getattr(self.code, "apply_rotary_pos_emb", None)
        self.attention = Attention(1, None)
        self.position = 0
        self.layer_index = 0
        self._undo = ExitStack()
        # [batch, keys], true at padding.
        self._padding: Any = None
        if self.is_quantized:
            self._quantize()

    def _quantize(self) -> None:
        roundings: dict[str, Callable[[Any], Any]] = {"q4_0": self.through_q4, "int4": through_int4}
        rounded = roundings.get(self.quantization, through_int8)
        for module in self.layers.modules():
            if type(module).__name__ not in ("Linear", "Conv1D"):
                continue
            module.weight.copy_(self.stored(rounded(self.matrix(module).float())))
            if self.precision == "w8a8":
                module.register_forward_pre_hook(lambda _, inputs: through_int8(inputs[0]))
        if self.quantization == "int4":
            for table in {self.model.get_input_embeddings().weight, self.model.lm_head.weight}:
                table.copy_(rounded(table.float()))

    def set(self, target: Any, name: str, value: Any) -> None:
        """Until the running layer or call ends."""
        if isinstance(getattr(target, name, None), torch.nn.Parameter):
            value = torch.nn.Parameter(value.contiguous(), requires_grad=False)
        self._undo.enter_context(patch.object(target, name, value))

    def hook(self, module: Any, hook: Callable[[Any, Any, Any], Any]) -> None:
        """Sees the module's output before the recorder does, until the running layer ends."""
        self._undo.enter_context(module.register_forward_hook(hook, prepend=True))

    def change_attention(self, **settings: Any) -> None:
        self.attention = replace(self.attention, **settings)

    def attention_of(self, layer: Any) -> Any:
        return layer.attn if self.is_gpt2 else layer.self_attn

    def projections(self, layer: Any) -> dict[str, Any]:
        """Those that are one matrix each, by Llama's names."""
        if self.is_gpt2:
            return {"o_proj": layer.attn.c_proj, "up_proj": layer.mlp.c_fc, "down_proj": layer.mlp.c_proj}
        return {name.split(".")[-1]: module for name, module in layer.named_modules() if name.endswith("_proj")}

    def norms(self, layer: Any) -> dict[str, Any]:
        return {name: module for name, module in layer.named_modules() if "Norm" in type(module).__name__}

    def matrix(self, module: Any) -> Any:
        """[out, in]."""
        return self.stored(module.weight)

    def stored(self, matrix: Any) -> Any:
        return matrix.T if self.is_gpt2 else matrix

    def edit_matrix(self, module: Any, edit: Callable[[Any], Any]) -> None:
        self.set(module, "weight", self.stored(edit(self.matrix(module).contiguous().clone())))

    @staticmethod
    def through_q4(matrix: Any, misread: Callable[[Any], Any] = lambda nibbles: nibbles) -> Any:
        q4 = gguf.GGMLQuantizationType.Q4_0
        packed = gguf.quants.quantize(matrix.float().contiguous().numpy(), q4)
        blocks = packed.reshape(-1, 18)
        blocks[:, 2:] = misread(blocks[:, 2:])
        return torch.from_numpy(gguf.quants.dequantize(packed, q4)).to(matrix.dtype)

    def layer_type(self) -> str:
        types = getattr(self.config, "layer_types", None)
        return str(types[self.layer_index]) if types else "full_attention"

    def rope_parameters(self) -> dict[str, Any]:
        parameters = self.config.rope_parameters
        return dict(parameters.get(self.layer_type(), parameters))

    def change_rope(self, parameters: dict[str, Any], size: int, place: Callable[[Any], Any]) -> None:
        """Turns the first `size` values of each head, with Transformers' own angles for these parameters."""
        rotate = self.rotate
        assert rotate is not None
        limit = self.config.max_position_embeddings
        config = transformers.LlamaConfig(head_dim=size, rope_parameters=parameters, max_position_embeddings=limit)

        def changed(q: Any, k: Any, *_: Any) -> Any:
            positions = place(torch.arange(q.shape[2]) + self.position)
            turned = rotate(q[..., :size], k[..., :size], *LlamaRotaryEmbedding(config)(q, positions[None]))
            return tuple(torch.cat([part, whole[..., size:]], -1) for part, whole in zip(turned, (q, k)))

        self.set(self, "rotate", changed)

    def _attend(self, _: Any, q: Any, k: Any, v: Any, *__: Any, **___: Any) -> tuple[Any, None]:
        settings = self.attention
        k, v = settings.reads(k, v) if settings.reads else (k, v)
        group = q.shape[1] // k.shape[1]
        k, v = (x.repeat(1, group, 1, 1) if settings.tiled_heads else x.repeat_interleave(group, 1) for x in (k, v))
        scores = q @ k.transpose(2, 3) * settings.scale
        if settings.softcap:
            scores = torch.tanh(scores / settings.softcap) * settings.softcap
        keys = torch.arange(k.shape[2])
        if settings.counts:
            scores = scores + settings.counts(keys).log().to(scores.dtype)
        age = torch.arange(q.shape[2])[:, None] + self.position - keys
        hidden = (age < -settings.lookahead) | (keys < settings.first_key) | (age >= (settings.window or sys.maxsize))
        if self._padding is not None:
            hidden = hidden | self._padding[:, None, None, :]
        weights = scores.masked_fill(hidden, torch.finfo(scores.dtype).min).softmax(-1, dtype=torch.float32)
        return (weights.to(q.dtype) @ v).transpose(1, 2).contiguous(), None

    @contextmanager
    def _planted(self, fault: Fault) -> Iterator[None]:
        """The fault, for one forward call."""
        is_active = fault.phase in ("both", "decode" if self.position else "prefill")
        with ExitStack() as call:
            self._undo = call
            if is_active and fault.outside:
                fault.outside()
            for index, layer in enumerate(self.layers):

                def enter(layer: Any, _: Any, index: int = index) -> None:
                    self.layer_index, self._undo = index, call.enter_context(ExitStack())
                    window = self.config.sliding_window if self.layer_type() == "sliding_attention" else None
                    self.attention = Attention(
                        getattr(self.attention_of(layer), "scaling", self.head_dim**-0.5), window
                    )
                    if is_active and fault.in_layer and index in fault.layers:
                        fault.in_layer(layer)

                call.enter_context(layer.register_forward_pre_hook(enter))
                call.enter_context(layer.register_forward_hook(lambda *_: self._undo.close()))
            yield

    @contextmanager
    def _own_steps(self) -> Iterator[None]:
        with (
            patch.object(
                self.code, "apply_rotary_pos_emb", lambda *args: self.rotate and self.rotate(*args), create=True
            ),
            patch.object(self.code, "eager_attention_forward", self._attend),
        ):
            yield

    def run_batch(self, fault: Fault, prompts: list[str], side: str) -> dict[str, Any]:
        """One prefill of prompts padded on `side`, as `output_hidden_states` gives it."""
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        inputs = dict(self.tokenizer(prompts, padding=True, padding_side=side, return_tensors="pt"))
        inputs.pop("token_type_ids", None)
        if self.is_gpt2:
            inputs["position_ids"] = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
        self.position = 0
        with self._own_steps(), patch.object(self, "_padding", inputs["attention_mask"] == 0), self._planted(fault):
            output = self.model(**inputs, output_hidden_states=True, use_cache=False)
        states = {f"hidden_states.{index}": state for index, state in enumerate(output.hidden_states)}
        return inputs | states | {"logits": output.logits}

    def run(
        self, fault: Fault, prompt: str, is_chat: bool, forced: list[int] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """The recorder and the trace's metadata. `forced` are all the tokens to feed, the prompt's first."""
        messages = [{"role": "user", "content": prompt}] if is_chat else None
        if messages:
            prompt = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
            prompt = fault.render(prompt) if fault.render else prompt
        fed = fault.encode(prompt) if fault.encode else self.tokenizer(prompt, add_special_tokens=not is_chat).input_ids
        eos = self.model.generation_config.eos_token_id
        steps = 5 * DECODE_STEPS if fault.stops_at else DECODE_STEPS
        cache, self.position = transformers.DynamicCache(), 0
        with self._own_steps(), Recorder(self.model) as recorder:
            for step in range(steps + 1):
                with self._planted(fault):
                    logits = (
                        self.model(torch.tensor([fed]), past_key_values=cache, use_cache=True).logits[0, -1].float()
                    )
                self.position = len(recorder.tokens)
                token = fault.choose(logits, recorder.tokens) if fault.choose else int(logits.argmax())
                stops = fault.stops_at(step, token) if fault.stops_at else token == eos
                if self.position == len(forced) if forced else stops:
                    break
                fed = [forced[self.position] if forced else token]
        metadata: dict[str, Any] = {
            "prompt": prompt,
            "messages": messages,
            "sampling": {"temperature": 0, "repetitionPenalty": 1},
        }
        metadata |= {"nextToken": token, "stopReason": "eos" if stops else "length"}
        return recorder, metadata | ({"weights": "Q4_0"} if self.precision == "q4_0" else {})
