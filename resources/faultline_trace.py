"""Record a Faultline trace of a Hugging Face Transformers model.

Needs: pip install torch transformers safetensors

Run it:

    python faultline_trace.py MODEL --prompt "The sky is" --out run.trace.safetensors

Or copy it beside your own script, and record whatever you do with the model:

    from faultline_trace import Recorder

    with Recorder(model) as recorder:
        model.generate(**inputs, max_new_tokens=8, do_sample=False)
    recorder.save("run.trace.safetensors", prompt=prompt)
"""

# mypy: disable-error-code="import-not-found, import-untyped, no-untyped-call"

from __future__ import annotations

import argparse
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

MISSING_PACKAGES_EXIT_CODE = 3

try:
    import torch
    import transformers
    from safetensors.torch import save_file
except ImportError as missing:
    if __name__ != "__main__":
        raise
    print(f"{missing}. Run: {sys.executable} -m pip install torch transformers safetensors", file=sys.stderr)
    sys.exit(MISSING_PACKAGES_EXIT_CODE)

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
CACHE_KEYS = ("past_key_values", "cache_params", "state")
GREEDY = {"temperature": 0.0, "topK": 0, "topP": 1.0, "repetitionPenalty": 1.0, "greedyThreshold": 0.01, "seed": 0}


def _child(module: Any, *names: str) -> Any:
    """The first of the named submodules that exists, or None."""
    return next((getattr(module, name) for name in names if getattr(module, name, None) is not None), None)


MIXER = re.compile(r"attn|attention|mamba|mixer|conv|ssm|temporal|recurrent|retention", re.IGNORECASE)
FFN = re.compile(r"mlp|ffn|feed_?forward|moe", re.IGNORECASE)
NEITHER = re.compile(r"norm|(^|_)ln|dropout|cross|encoder_", re.IGNORECASE)
# Modules that have a step's name in every runtime's trace.
COMMON_MODULES = {"q_proj": "q_proj", "k_proj": "k_proj", "gate_proj": "ffn_gate", "up_proj": "ffn_up"}


def _only_child(layer: Any, kind: re.Pattern[str], other: re.Pattern[str] | None = None) -> Any:
    """None where a layer has several, whose outputs it mixes in a way of its own."""
    found = [
        child
        for name, child in layer.named_children()
        if kind.search(name) and not NEITHER.search(name) and not (other and other.search(name))
        if not NEITHER.search(type(child).__name__) and not isinstance(child, torch.nn.ModuleList)
        if next(child.parameters(), None) is not None
    ]
    return found[0] if len(found) == 1 else None


class Structure:
    """A model's layers, and in each what mixes tokens and what its FFN is. No architecture is known by its name."""

    def __init__(self, model: Any) -> None:
        self.model = model
        text = model.config.get_text_config()
        # The innermost model with the text's config holds the layers and the final norm.
        bodies = [part for part in model.modules() if isinstance(part, transformers.PreTrainedModel)]
        of_text = [part for part in bodies if part.config is text] or bodies
        lists = [part for part in of_text[0].modules() if isinstance(part, torch.nn.ModuleList) and len(part) > 0]
        counted = [part for part in lists if len(part) == getattr(text, "num_hidden_layers", None)]
        if not lists:
            raise ValueError(f"{type(model).__name__} has no list of layers")
        self.layers = max(counted or lists, key=lambda part: sum(weight.numel() for weight in part.parameters()))
        holders = [part for part in bodies if any(inner is self.layers for inner in part.modules())]
        self.has_head = model.get_output_embeddings() is not None or model.can_generate()
        self.body = holders[-1] if holders[-1] is not model or not self.has_head else None
        self.mixers = [_only_child(layer, MIXER, FFN) for layer in self.layers]
        self.ffns = [_only_child(layer, FFN) for layer in self.layers]


def first_of(output: Any) -> Any:
    return output if isinstance(output, torch.Tensor) else output[0]


def with_first(output: Any, value: Any) -> Any:
    if isinstance(output, torch.Tensor):
        return value
    if isinstance(output, Mapping):
        output[next(iter(output))] = value  # type: ignore[index]
        return output
    return type(output)([value, *output[1:]])


def hidden_in(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The tensor that a layer or a branch works on."""
    return args[0] if args else kwargs.get("hidden_states", next(iter(kwargs.values())))


class Taps:
    """Inside `with`, every step of the model passes through `tap(name, rows)`, which may give other rows to go on with.

    The rows are [tokens, width], and `fed` must be the number of tokens in the pass. A step whose module the
    architecture lacks is left out. With `fine`, each innermost module of a layer is a step too.
    """

    def __init__(
        self,
        structure: Structure,
        tap: Callable[[str, Any], Any],
        layers: Iterable[int] | None = None,
        fine: bool = False,
    ) -> None:
        self.fed = 0
        self.layer: int | None = None
        self._structure, self._tap, self._fine = structure, tap, fine
        self._layers = range(len(structure.layers)) if layers is None else layers
        self._turned: list[Any] = []
        self._undo = ExitStack()

    def __enter__(self) -> Taps:  # noqa: PYI034 (typing.Self needs Python 3.11)
        structure = self._structure
        self._tap_input(structure.layers[0], "embeddings")
        for index in self._layers:
            self._hook_layer(index)
        self._hook_rope(sys.modules[type(structure.layers[0]).__module__])
        self._tap_output(structure.body, "final_norm")
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def through(self, name: str, value: Any) -> Any:
        """`value` holds the pass's tokens one after another, or several streams of them."""
        has_streams = value.ndim == 4 and value.shape[0] > 1
        by_token = value.movedim(2, 0) if has_streams else value
        rows = self._tap(name, by_token.reshape(self.fed, -1))
        if rows is None:
            return value
        rows = rows.reshape(by_token.shape).to(value.dtype)
        return rows.movedim(0, 2) if has_streams else rows

    def _tap_input(self, module: Any, name: str) -> None:
        def hook(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
            hidden = hidden_in(args, kwargs)
            passed = self.through(name, hidden)
            if args:
                return (passed, *args[1:]), kwargs
            return args, {key: passed if value is hidden else value for key, value in kwargs.items()}

        if module is not None:
            self._undo.enter_context(module.register_forward_pre_hook(hook, with_kwargs=True))

    def _change_output(self, module: Any, change: Callable[[Any], Any]) -> None:
        if module is not None:
            hook = module.register_forward_hook(lambda _, __, output: with_first(output, change(first_of(output))))
            self._undo.enter_context(hook)

    def _tap_output(self, module: Any, name: str) -> None:
        self._change_output(module, lambda value: self.through(name, value))

    def _hook_layer(self, index: int) -> None:
        prefix = f"layers.{index}."
        layer, mixer, ffn = self._structure.layers[index], self._structure.mixers[index], self._structure.ffns[index]

        def enter(_: Any, args: tuple[Any, ...]) -> None:
            self.layer, self._turned = index, []
            if len(args) > 1 and isinstance(args[1], torch.Tensor) and hasattr(layer, "per_layer_input_gate"):
                self.through(prefix + "layer_embedding", args[1])

        self._undo.enter_context(layer.register_forward_pre_hook(enter))
        if self._fine:
            self._hook_modules(prefix, layer, {"attention_output": mixer, "ffn_output": ffn})
        self._tap_input(mixer, prefix + "input_norm")
        self._hook_mixer(prefix, mixer)
        self._tap_output(mixer, prefix + "attention_output")
        self._tap_input(ffn, prefix + "ffn_input")
        side_experts = getattr(layer, "experts", None)
        self._hook_experts(prefix, getattr(ffn, "experts", side_experts))
        if side_experts is None:
            self._tap_output(ffn, prefix + "ffn_output")
        else:
            self._tap_input(getattr(layer, "post_feedforward_layernorm", None), prefix + "ffn_output")
        self._tap_output(layer, prefix + "layer_output")

    def _hook_modules(self, prefix: str, layer: Any, branches: dict[str, Any]) -> None:
        """A finer step is named for the boundary that it leads to, and its module's path."""

        def watch(name: str, output: Any) -> None:
            # Experts see only some tokens, and a convolution has them along its last axis.
            if isinstance(output, torch.Tensor) and self.fed in output.shape[: output.ndim - 1][:2]:
                self._tap(name, output.reshape(self.fed, -1))

        named = {}
        for boundary, root in {"layer_output": layer, **branches}.items():
            for path, module in root.named_modules() if root is not None else []:
                if path and not any(module.children()) and "experts." not in path:
                    named[module] = prefix + COMMON_MODULES.get(path, f"{boundary}.{path}")
        for module, name in named.items():
            self._undo.enter_context(module.register_forward_hook(lambda _, __, output, name=name: watch(name, output)))

    def _hook_mixer(self, prefix: str, mixer: Any) -> None:
        def in_parts(names: list[str | None], sizes: Callable[[int], list[int]]) -> Callable[[Any], Any]:
            def change(fused: Any) -> Any:
                parts = zip(names, fused.split(sizes(fused.shape[-1]), dim=-1))
                return torch.cat([self.through(prefix + name, part) if name else part for name, part in parts], dim=-1)

            return change

        def show_gated(thirds: Any) -> Any:
            gate, _, values = thirds.chunk(3, dim=-1)
            self.through(prefix + "conv_input", gate * values)
            return thirds

        if hasattr(mixer, "split_size") and hasattr(mixer, "c_attn"):
            self._change_output(
                mixer.c_attn, in_parts(["q_pre_rope", "k_pre_rope", "v"], lambda total: [total // 3] * 3)
            )
        elif hasattr(mixer, "num_key_value_heads") and hasattr(mixer, "qkv_proj"):
            width = mixer.num_key_value_heads * mixer.head_dim
            self._change_output(mixer.qkv_proj, in_parts([None, "v"], lambda total: [total - width, width]))
        elif hasattr(mixer, "in_proj_qkv"):
            self._tap_output(mixer.in_proj_qkv, prefix + "conv_input")
            self._tap_input(_child(mixer, "norm"), prefix + "recurrence_output")
        elif hasattr(mixer, "L_cache"):
            self._change_output(mixer.in_proj, show_gated)
        self._tap_output(_child(mixer, "q_a_layernorm"), prefix + "q_latent")
        self._tap_output(_child(mixer, "kv_a_layernorm"), prefix + "kv_latent")
        if not getattr(mixer, "use_rope", True) and not hasattr(mixer, "attn_temperature_tuning"):
            for name in ("q_pre_rope", "q_post_rope", "k_pre_rope", "k_post_rope"):
                self._tap_output(_child(mixer, f"{name[0]}_norm", f"{name[0]}_proj"), prefix + name)
        self._tap_output(_child(mixer, "v_norm", "v_proj"), prefix + "v")

    def _hook_experts(self, prefix: str, experts: Any) -> None:
        """Transformers 5 hands them each token's chosen experts and their weights."""

        def show_weights(_: Any, args: tuple[Any, ...]) -> None:
            is_routed = len(args) == 3 and all(isinstance(arg, torch.Tensor) for arg in args)
            if (
                is_routed
                and args[1].dtype == torch.long
                and args[1].shape == args[2].shape == (self.fed, args[1].shape[-1])
            ):
                shares = args[2].new_zeros(self.fed, experts.num_experts)
                if int(args[1].max()) < experts.num_experts:
                    self.through(prefix + "expert_weights", shares.scatter(1, args[1], args[2]))

        if isinstance(getattr(experts, "num_experts", None), int):
            self._undo.enter_context(experts.register_forward_pre_hook(show_weights))

    def _hook_rope(self, code: Any) -> None:
        """RoPE is a function in the model's source file, not a module, so it is wrapped."""
        rotate = getattr(code, "apply_rotary_pos_emb", None)
        warm = getattr(code, "get_llama_4_attn_scale", None)

        def through(step: str, value: Any, axis: int) -> Any:
            """The tokens lie along `axis`, and the heads along the other of 1 and 2."""
            return self.through(f"layers.{self.layer}.{step}", value.transpose(1, axis)).transpose(1, axis)

        def has_whole_heads(value: Any, axis: int) -> bool:
            """Some architectures hand over only the part of each head that is turned."""
            mixer = None if self.layer is None else self._structure.mixers[self.layer]
            size = getattr(mixer, "head_dim", getattr(mixer, "head_size", None))
            return bool(value.ndim == 4 and value.shape[axis] == self.fed and value.shape[-1] == size)

        def tapped(q: Any, k: Any, *args: Any, **kwargs: Any) -> Any:
            axis = 1 if kwargs.get("unsqueeze_dim") == 2 else 2
            if not has_whole_heads(q, axis) or len(self._turned) > 1:
                return rotate(q, k, *args, **kwargs)  # type: ignore[misc]
            if k.ndim < 4:
                # One tensor a call, the queries first; the second argument is then the cosine.
                part = "qk"[len(self._turned)]
                self._turned.append(rotate(through(f"{part}_pre_rope", q, axis), k, *args, **kwargs))  # type: ignore[misc]
                return through(f"{part}_post_rope", self._turned[-1], axis)
            unturned = through("q_pre_rope", q, axis), through("k_pre_rope", k, axis)
            q, k = self._turned = rotate(*unturned, *args, **kwargs)  # type: ignore[misc]
            return q if warm else through("q_post_rope", q, axis), through("k_post_rope", k, axis)

        def warmed(*args: Any) -> Any:
            scale = warm(*args)  # type: ignore[misc]
            if self._turned:
                through("q_post_rope", self._turned[0] * scale.to(self._turned[0].dtype), 2)
            return scale

        if rotate is not None:
            self._undo.enter_context(patch.object(code, "apply_rotary_pos_emb", tapped))
        if warm is not None:
            self._undo.enter_context(patch.object(code, "get_llama_4_attn_scale", warmed))


class Recorder:
    """Records every boundary of one sequence, over all the forward calls made inside `with`."""

    def __new__(cls, model: Any, *args: Any, **kwargs: Any) -> Any:
        """Any other PyTorch module is recorded by faultline_modules.py, which belongs beside this file."""
        if hasattr(getattr(model, "config", None), "get_text_config"):
            return super().__new__(cls)
        from faultline_modules import Recorder as ModuleRecorder

        return ModuleRecorder(model, *args, **kwargs)

    def __init__(self, model: Any) -> None:
        self.model = model
        self.tokens: list[int] = []
        self.prompt_tokens = 0
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._structure = Structure(model)
        self._taps = Taps(self._structure, self.keep)
        self._undo = ExitStack()

    def __enter__(self) -> Recorder:  # noqa: PYI034 (typing.Self needs Python 3.11)
        self._undo.enter_context(self.model.register_forward_pre_hook(self._keep_tokens, with_kwargs=True))
        self._undo.enter_context(self._taps)
        if self._structure.has_head:
            self._undo.enter_context(self.model.register_forward_hook(self._keep_logits))
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def keep(self, name: str, rows: Any) -> None:
        """Adds [tokens, width] rows to a step."""
        self._rows[name].append(rows.detach().to("cpu", torch.float32, copy=True))

    def save(self, path: str | Path, **metadata: object) -> None:
        """Writes the trace. `metadata` may hold prompt, messages, sampling, nextToken and stopReason."""
        precision = next((name for name, dtype in DTYPES.items() if dtype == self.model.dtype), "f32")
        fields = {
            "format": "faultline-trace/1",
            "runtime": f"transformers {transformers.__version__}",
            "promptTokens": self.prompt_tokens,
            "precision": precision,
            "order": list(self._rows),
            **{key: value for key, value in metadata.items() if value is not None},
        }
        tensors = {name: torch.cat(parts).contiguous() for name, parts in self._rows.items()}
        tensors["tokens"] = torch.tensor(self.tokens, dtype=torch.int32)
        strings = {key: value if isinstance(value, str) else json.dumps(value) for key, value in fields.items()}
        save_file(tensors, str(path), strings)

    def _keep_logits(self, _: Any, __: Any, output: Any) -> None:
        self.keep("logits", getattr(output, "logits", output)[0])

    def _keep_tokens(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        ids = args[0] if args else kwargs.get("input_ids")
        if ids is None or ids.shape[0] != 1:
            raise ValueError("Call the model with the input_ids of one sequence")
        lacks_cache = bool(self.tokens) and all(kwargs.get(key) is None for key in CACHE_KEYS)
        cache = kwargs.get("past_key_values")
        is_counted = hasattr(cache, "get_seq_length") and any(
            hasattr(layer, "keys") for layer in getattr(cache, "layers", [cache])
        )
        if lacks_cache or (is_counted and cache.get_seq_length() != len(self.tokens)):  # type: ignore[union-attr]
            raise ValueError("A Recorder holds one sequence: decode through the KV cache, or start a new Recorder")
        self._taps.fed = ids.shape[1]
        self.tokens += ids[0].tolist()
        self.prompt_tokens = self.prompt_tokens or len(self.tokens)


def pooling_of(folder: Path) -> dict[str, Any] | None:
    """How a Sentence Transformers folder turns the tokens' vectors into one. None where it does more, or nothing."""
    if not (folder / "modules.json").is_file():
        return None
    modules = json.loads((folder / "modules.json").read_bytes())
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or not (folder / modules[1]["path"] / "config.json").is_file():
        return None
    config = json.loads((folder / modules[1]["path"] / "config.json").read_bytes())
    flags = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max", "lasttoken": "last"}
    chosen = [key.removeprefix("pooling_mode_") for key, on in config.items() if key.startswith("pooling_mode_") and on]
    stated = config.get("pooling_mode")
    mode = "last" if stated == "lasttoken" else stated
    if not mode and len(chosen) == 1:
        mode = flags.get(chosen[0])
    return {"mode": mode, "normalize": kinds[2:] == ["Normalize"]} if mode in flags.values() else None


def _pool(recorder: Recorder, hidden: Any, pooling: dict[str, Any]) -> None:
    pooled = {"cls": hidden[0], "last": hidden[-1], "mean": hidden.mean(0), "max": hidden.amax(0)}[pooling["mode"]]
    recorder.keep("pooled", pooled[None])
    if pooling["normalize"]:
        recorder.keep("normalized", torch.nn.functional.normalize(pooled[None]))


def _sampler(settings: Mapping[str, float]) -> Callable[[Any, Sequence[int]], int]:
    """Chooses each token with Transformers' own logits processors."""
    generator = torch.Generator().manual_seed(int(settings["seed"]))
    is_greedy = settings["temperature"] == 0 or settings["temperature"] < settings["greedyThreshold"]
    steps: list[Any] = [transformers.RepetitionPenaltyLogitsProcessor(float(settings["repetitionPenalty"]))]
    if not is_greedy:
        steps.append(transformers.TemperatureLogitsWarper(float(settings["temperature"])))
        if settings["topK"] > 0:
            steps.append(transformers.TopKLogitsWarper(int(settings["topK"])))
        steps.append(transformers.TopPLogitsWarper(float(settings["topP"])))

    def sample(logits: Any, seen: Sequence[int]) -> int:
        scores = logits.to("cpu", torch.float32)[None]
        for step in steps:
            scores = step(torch.tensor([list(seen)]), scores)
        if is_greedy or scores.isnan().any():
            return int(scores.argmax())
        return int(torch.multinomial(scores.softmax(-1), 1, generator=generator))

    return sample


def capture(
    model: Any,
    tokenizer: Any,
    out: str | Path,
    *,
    prompt: str | None = None,
    messages: Sequence[Mapping[str, str]] | None = None,
    decode_steps: int = 6,
    sampling: Mapping[str, float] | None = None,
    continuation: Sequence[int] | None = None,
    on_step: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Prefills the prompt, decodes through the KV cache, and writes the trace to `out`.

    With `messages`, the prompt is their chat template's text. `continuation` is fed in place of sampled tokens.
    """
    if prompt is None:
        prompt = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    # A chat template writes any BOS itself.
    fed = tokenizer(prompt, add_special_tokens=messages is None).input_ids
    positions = getattr(model.config.get_text_config(), "max_position_embeddings", sys.maxsize)
    if not 0 < len(fed) <= positions:
        raise ValueError(f"The prompt has {len(fed)} tokens, and the model takes from 1 to {positions}")
    if not Structure(model).has_head:
        with torch.no_grad(), Recorder(model) as recorder:
            hidden = model(input_ids=torch.tensor([fed], device=model.device))[0][0]
        if pooling := pooling_of(Path(model.name_or_path)):
            _pool(recorder, hidden, pooling)
        return recorder.save(out, prompt=prompt)
    steps = min(decode_steps if continuation is None else len(continuation), positions - len(fed))
    settings = {**GREEDY, **(sampling or {})}
    sample = _sampler(settings)
    stops = model.generation_config.eos_token_id
    stops = stops if isinstance(stops, list) else [stops]

    cache: dict[str, Any] = {}
    with torch.no_grad(), Recorder(model) as recorder:
        for step in range(steps + 1):
            on_step(step, steps + 1)
            output = model(input_ids=torch.tensor([fed], device=model.device), use_cache=True, **cache)
            cache = {key: output[key] for key in CACHE_KEYS if key in output}
            next_token = sample(output.logits[0, -1], recorder.tokens)
            if step == steps or not cache or (continuation is None and next_token in stops):
                break
            fed = [next_token if continuation is None else continuation[step]]

    sampled = {"sampling": settings, "nextToken": next_token, "stopReason": "eos" if next_token in stops else "length"}
    recorder.save(out, prompt=prompt, messages=messages, **(sampled if continuation is None else {}))


def auto_class(config: Any) -> Any:
    """The class that loads a language model, a multimodal one, or else an encoder without its head."""
    name = (config.architectures or ["ForCausalLM"])[0]
    if getattr(config, "is_encoder_decoder", False):
        raise ValueError(f"{name} has an encoder and a decoder, and only one stack of layers can be followed")
    if re.search("CausalLM|LMHead|Decoder$", name):
        return transformers.AutoModelForCausalLM
    if "Generation" not in name:
        return transformers.AutoModel
    is_multimodal = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    return transformers.AutoModelForImageTextToText if is_multimodal else transformers.AutoModelForCausalLM


def load(name: str, precision: str = "f32", device: str = "cpu", trust_remote_code: bool = False) -> tuple[Any, Any]:
    """The model and tokenizer of a folder, a Hub name or a GGUF file."""
    path = Path(name)
    options: dict[str, Any] = {"trust_remote_code": trust_remote_code}
    if path.is_file():
        name = str(path.parent)
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                options["gguf_file"] = path.name
    auto = auto_class(transformers.AutoConfig.from_pretrained(name, **options))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    options["dtype" if int(transformers.__version__.split(".")[0]) >= 5 else "torch_dtype"] = DTYPES[precision]
    # Only eager attention applies every setting, such as Gemma 2's soft cap.
    model: Any = auto.from_pretrained(name, attn_implementation="eager", **options)
    return model.to(device).eval(), tokenizer


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Record a Faultline trace of a Transformers model.")
    parser.add_argument("model", help="a folder, a Hub name or a GGUF file")
    parser.add_argument("--out", required=True, help="the trace file to write")
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("--prompt", help="the exact text")
    given.add_argument(
        "--request", type=Path, help="a JSON file: prompt, messages, decodeSteps, sampling, continuation"
    )
    parser.add_argument("--chat", action="store_true", help="put the prompt through the chat template")
    parser.add_argument("--decode-steps", type=int, default=6, help="tokens to decode after the prompt (default 6)")
    parser.add_argument("--sampling", type=json.loads, help='JSON, such as {"temperature": 0.8, "seed": 1}')
    parser.add_argument("--continuation", type=int, nargs="*", help="token IDs to feed in place of sampled ones")
    parser.add_argument("--precision", choices=list(DTYPES), default="f32")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--trust-remote-code", action="store_true", help="run the code that comes with the model")
    return parser.parse_args()


def main() -> None:
    arguments = _parse_arguments()
    transformers.logging.disable_progress_bar()
    if arguments.request:
        request = json.loads(arguments.request.read_bytes())
    elif arguments.chat:
        request = {"messages": [{"role": "user", "content": arguments.prompt}]}
    else:
        request = {"prompt": arguments.prompt}
    try:
        capture(
            *load(arguments.model, arguments.precision, arguments.device, arguments.trust_remote_code),
            arguments.out,
            prompt=request.get("prompt"),
            messages=request.get("messages"),
            decode_steps=max(0, request.get("decodeSteps", arguments.decode_steps)),
            sampling=request.get("sampling", arguments.sampling),
            continuation=request.get("continuation", arguments.continuation),
            on_step=lambda done, total: print(f"step {done} of {total}", file=sys.stderr, flush=True),
        )
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
