"""Records a model of mlx-lm. No architecture is known by its name."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from recording import Recording, branches_of, main, require

PRECISIONS = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}
# The outputs of a mixer's own modules. Of several for one step, the first that exists counts.
INNER_STEPS = {
    "v": ("v_norm", "v_proj"),
    "q_latent": ("q_a_layernorm",),
    "kv_latent": ("kv_a_layernorm",),
    "conv_input": ("in_proj_qkv",),
}


def watch(module: Any, before: Callable[[Any], None] | None, after: Callable[[Any], None] | None) -> None:
    """MLX has no hooks, so the module gets a class of its own. Both are given the tensor that it works on."""
    inner = type(module)

    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        if before:
            before(args[0] if args else next(iter(kwargs.values())))
        output = inner.__call__(self, *args, **kwargs)
        if after:
            after(output[0] if isinstance(output, tuple | list) else output)
        return output

    object.__setattr__(module, "__class__", type(inner.__name__, (inner,), {"__call__": call}))


class Taps:
    def __init__(self, model: Any, config: dict[str, Any]) -> None:
        # By step: its value in the running pass, with the tokens first, and the module that gave it.
        self.values: dict[str, tuple[Any, str]] = {}
        self.fed = 0
        self._paths = {id(module): path for path, module in model.named_modules()}
        self._turned: list[tuple[Any, Any]] = []
        # Its queries are scaled after RoPE, in no module.
        self._warms_queries = "llama_4_scaling_beta" in str(config) or "attn_temperature_tuning" in str(config)
        layers = [layer for layer in model.layers if layer is not None]
        self._tap(layers[0], "embeddings", None)
        for index, layer in enumerate(layers):
            self._hook_layer(f"layers.{index}.", layer)
        for _, module in model.named_modules():
            holds_layers = any(isinstance(part, list) and part and part[0] is layers[0] for part in module.values())
            if holds_layers and module is not model:
                self._tap(module, None, "final_norm")
        for rope in {id(module): module for path, module in model.named_modules() if path.endswith(".rope")}.values():
            self._hook_rope(rope)

    def _keep(self, name: str, value: Any, origin: str) -> None:
        if value.shape[:2] == (1, self.fed):
            self.values[name] = value.reshape(self.fed, -1), origin

    def _tap(self, module: Any, given: str | None, made: str | None) -> None:
        if module is None:
            return
        path = self._paths.get(id(module), "")
        watch(
            module,
            (lambda value: self._keep(given, value, f"the input of {path}")) if given else None,
            (lambda value: self._keep(made, value, f"the output of {path}")) if made else None,
        )

    def _hook_layer(self, prefix: str, layer: Any) -> None:
        children = {name: child for name, child in layer.children().items() if hasattr(child, "parameters")}
        mixer, ffn = (children.get(name or "") for name in branches_of(children))
        self._tap(layer, None, prefix + "layer_output")
        self._tap(ffn, prefix + "ffn_input", prefix + "ffn_output")
        if mixer is None:
            return
        self._tap(mixer, prefix + "input_norm", prefix + "attention_output")
        for step, names in INNER_STEPS.items():
            self._tap(next((mixer[name] for name in names if name in mixer), None), None, prefix + step)
        # Latent attention turns only a part of each head.
        if "kv_a_layernorm" not in mixer:
            watch(mixer, lambda _: self._turned.clear(), lambda _: self._keep_turned(prefix, mixer))

    def _hook_rope(self, rope: Any) -> None:
        given: list[Any] = []
        # Some kinds scale their input in place, so what is kept is another handle to it.
        watch(rope, lambda value: given.append(value[:]), lambda value: self._turned.append((given.pop(), value[:])))

    def _keep_turned(self, prefix: str, mixer: Any) -> None:
        """RoPE's tensors are [1, heads, tokens, size]. The queries have more heads than the keys, or else come first."""
        if len(self._turned) != 2 or any(value.ndim != 4 for value, _ in self._turned):
            return
        path = f"{self._paths.get(id(mixer))}.rope"
        for part, (given, made) in zip("qk", sorted(self._turned, key=lambda pair: -pair[0].shape[1])):
            self._keep(f"{prefix}{part}_pre_rope", given.swapaxes(1, 2), f"the input of {path}")
            if part == "k" or not self._warms_queries:
                self._keep(f"{prefix}{part}_post_rope", made.swapaxes(1, 2), f"the output of {path}")


def record(path: Path, recording: Recording, _: Path) -> None:
    require("mlx", "mlx_lm", "safetensors")
    # Transformers would import torch later, and on Linux the two clash unless torch is first.
    if sys.platform == "linux" and importlib.util.find_spec("torch"):
        importlib.import_module("torch")
    import mlx.core as mx
    import mlx_lm
    import numpy as np
    from mlx_lm.models.cache import make_prompt_cache

    request = recording.request
    trust = {"trust_remote_code": bool(request.get("trustRemoteCode"))}
    takes_trust = "trust_remote_code" in inspect.signature(mlx_lm.load).parameters
    if not takes_trust and not trust["trust_remote_code"] and '"model_file"' in (path / "config.json").read_text():
        raise ValueError("It runs the model's own code only with trust_remote_code=True")
    model, tokenizer, config = mlx_lm.load(str(path), trust, return_config=True, **(trust if takes_trust else {}))
    if "precision" in request:
        model.set_dtype(next(getattr(mx, name) for name, short in PRECISIONS.items() if short == request["precision"]))
    taps, cache = Taps(model, config), make_prompt_cache(model)

    def forward(fed: list[int]) -> Any:
        taps.values, taps.fed = {}, len(fed)
        logits = model(mx.array([fed]), cache=cache)[0]
        values = {**taps.values, "logits": (logits, "the output of the model")}
        mx.eval([value for value, _ in values.values()])
        for name, (value, origin) in values.items():
            recording.keep(name, np.array(value.astype(mx.float32)), origin)
        computed_in = values.get("embeddings", values["logits"])[0].dtype
        recording.metadata["precision"] = PRECISIONS[str(computed_in).rpartition(".")[2]]
        return np.array(logits[-1].astype(mx.float32))

    prompt = tokenizer.encode(request["prompt"], add_special_tokens="messages" not in request)
    positions = config.get("text_config", config).get("max_position_embeddings") or config.get("n_positions")
    recording.decode(prompt, forward, positions or sys.maxsize, has_cache=True)
    recording.metadata["runtime"] = f"mlx {mx.__version__}, mlx-lm {mlx_lm.__version__}"
    is_on_cpu = mx.default_device() == mx.cpu
    recording.metadata["backend"] = "CPU" if is_on_cpu else "Metal" if mx.metal.is_available() else "CUDA"
    if bits := (config.get("quantization") or {}).get("bits"):
        recording.metadata["weights"] = f"int{bits}"


if __name__ == "__main__":
    main(record)
