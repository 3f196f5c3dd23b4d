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
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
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
GREEDY = {"temperature": 0.0, "topK": 0, "topP": 1.0, "repetitionPenalty": 1.0, "greedyThreshold": 0.01, "seed": 0}


def _child(module: Any, *names: str) -> Any:
    """The first of the named submodules that exists, or None."""
    return next((getattr(module, name) for name in names if getattr(module, name, None) is not None), None)


class Recorder:
    """Records every boundary of one sequence, over all the forward calls made inside `with`.

    A boundary whose module the architecture lacks is left out.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.tokens: list[int] = []
        self.prompt_tokens = 0
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._fed = 0
        self._layer = 0
        self._attention: Any = None
        self._undo = ExitStack()

    def __enter__(self) -> Recorder:  # noqa: PYI034 (typing.Self needs Python 3.11)
        bodies = [self.model.get_decoder(), self.model.base_model]
        body = next((body for body in bodies if _child(body, "layers", "h") is not None), None)
        if body is None:
            raise ValueError(f"{type(self.model).__name__} has no list of decoder layers")
        layers = _child(body, "layers", "h")
        self._undo.enter_context(self.model.register_forward_pre_hook(self._keep_tokens, with_kwargs=True))
        self._after(self.model, lambda output: self._keep("logits", getattr(output, "logits", output)))
        self._before(layers[0], lambda hidden: self._keep("embeddings", hidden))
        self._record_output(_child(body, "norm", "ln_f", "final_layer_norm", "embedding_norm"), "final_norm")
        for index, layer in enumerate(layers):
            self._hook_layer(index, layer)
        self._hook_rope(sys.modules[type(layers[0]).__module__])
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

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

    def _keep_tokens(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        ids = args[0] if args else kwargs.get("input_ids")
        if ids is None or ids.shape[0] != 1:
            raise ValueError("Call the model with the input_ids of one sequence")
        cache = kwargs.get("past_key_values")
        if (0 if cache is None else cache.get_seq_length()) != len(self.tokens):
            raise ValueError("A Recorder holds one sequence: decode through the KV cache, or start a new Recorder")
        self._fed = ids.shape[1]
        self.tokens += ids[0].tolist()
        self.prompt_tokens = self.prompt_tokens or len(self.tokens)

    def _keep(self, name: str, value: Any) -> None:
        """`value` holds this pass's tokens, one after another, in any shape. Logits may be of the last alone."""
        rows = value.reshape(value.shape[1] if name == "logits" else self._fed, -1)
        self._rows[name].append(rows.detach().to("cpu", torch.float32, copy=True))

    def _before(self, module: Any, receive: Callable[[Any], None]) -> None:
        def hook(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            receive(args[0] if args else kwargs["hidden_states"])

        if module is not None:
            self._undo.enter_context(module.register_forward_pre_hook(hook, with_kwargs=True))

    def _after(self, module: Any, receive: Callable[[Any], None]) -> None:
        def hook(_: Any, __: Any, output: Any) -> None:
            receive(output[0] if isinstance(output, tuple) else output)

        if module is not None:
            self._undo.enter_context(module.register_forward_hook(hook))

    def _record_output(self, module: Any, name: str) -> None:
        self._after(module, lambda output: self._keep(name, output))

    def _record_input(self, module: Any, name: str) -> None:
        self._before(module, lambda hidden: self._keep(name, hidden))

    def _hook_layer(self, index: int, layer: Any) -> None:
        prefix = f"layers.{index}."
        mixer = _child(layer, "self_attn", "attn", "attention", "linear_attn", "conv")
        ffn = _child(layer, "mlp", "feed_forward", "block_sparse_moe", "shared_mlp")

        def enter(_: Any, args: tuple[Any, ...]) -> None:
            self._layer, self._attention = index, mixer
            if _child(layer, "per_layer_input_gate") is not None:
                self._keep(prefix + "layer_embedding", args[1])

        self._undo.enter_context(layer.register_forward_pre_hook(enter))
        self._record_input(mixer, prefix + "input_norm")
        self._hook_mixer(prefix, mixer)
        self._record_output(mixer, prefix + "attention_output")
        self._record_input(ffn, prefix + "ffn_input")
        self._hook_experts(prefix, _child(ffn, "experts") or _child(layer, "experts"))
        if _child(layer, "experts") is not None:
            self._record_input(layer.post_feedforward_layernorm, prefix + "ffn_output")
        elif _child(layer, "block_sparse_moe") is None or _child(layer, "shared_mlp") is None:
            self._record_output(ffn, prefix + "ffn_output")
        self._record_output(layer, prefix + "layer_output")

    def _hook_mixer(self, prefix: str, mixer: Any) -> None:
        def split_fused(output: Any) -> None:
            q, k, v = output.chunk(3, dim=-1)
            for name, value in {"q_pre_rope": q, "k_pre_rope": k, "v": v}.items():
                self._keep(prefix + name, value)

        def keep_values(fused: Any) -> None:
            self._keep(prefix + "v", fused[..., -mixer.num_key_value_heads * mixer.head_dim :])

        def keep_gated(thirds: Any) -> None:
            gate, _, values = thirds.chunk(3, dim=-1)
            self._keep(prefix + "conv_input", gate * values)

        model_type = self.model.config.get_text_config().model_type
        if model_type == "gpt2":
            self._after(mixer.c_attn, split_fused)
        elif model_type == "phi3":
            self._after(mixer.qkv_proj, keep_values)
        elif _child(mixer, "in_proj_qkv") is not None:
            self._record_output(mixer.in_proj_qkv, prefix + "conv_input")
            self._record_input(mixer.norm, prefix + "recurrence_output")
        elif hasattr(mixer, "L_cache"):
            self._after(mixer.in_proj, keep_gated)
        self._record_output(_child(mixer, "q_a_layernorm"), prefix + "q_latent")
        self._record_output(_child(mixer, "kv_a_layernorm"), prefix + "kv_latent")
        if not getattr(mixer, "use_rope", True):
            for name in ("q_pre_rope", "q_post_rope", "k_pre_rope", "k_post_rope"):
                self._record_output(_child(mixer, f"{name[0]}_proj"), prefix + name)
        self._record_output(_child(mixer, "v_norm", "v_proj"), prefix + "v")

    def _hook_experts(self, prefix: str, experts: Any) -> None:
        """Transformers 5 hands them each token's chosen experts and their weights."""

        def keep_weights(_: Any, args: tuple[Any, ...]) -> None:
            _, chosen, weights = args
            shares = weights.new_zeros(len(chosen), experts.num_experts)
            self._keep(prefix + "expert_weights", shares.scatter(1, chosen, weights))

        if hasattr(experts, "num_experts") and int(transformers.__version__.split(".")[0]) >= 5:
            self._undo.enter_context(experts.register_forward_pre_hook(keep_weights))

    def _hook_rope(self, code: Any) -> None:
        """RoPE is a function in the model's source file, not a module, so it is wrapped."""
        rotate = getattr(code, "apply_rotary_pos_emb", None)
        warm = getattr(code, "get_llama_4_attn_scale", None)

        def keep(part: str, before: Any, after: Any) -> None:
            self._keep(f"layers.{self._layer}.{part}_pre_rope", before)
            self._keep(f"layers.{self._layer}.{part}_post_rope", after)

        def recorded(q: Any, k: Any, *args: Any, **kwargs: Any) -> Any:
            rotated = rotate(q, k, *args, **kwargs)  # type: ignore[misc]
            head_size = getattr(self._attention, "head_dim", getattr(self._attention, "head_size", None))
            # Some architectures hand over only the part of each head that is turned.
            if q.shape[-1] != head_size:
                return rotated
            if isinstance(rotated, tuple):
                keep("q", q.transpose(1, 2), rotated[0].transpose(1, 2))
                keep("k", k.transpose(1, 2), rotated[1].transpose(1, 2))
            elif kwargs.get("unsqueeze_dim") == 2:
                # Others rotate one tensor a call, the queries first.
                has_queries = sum(map(len, self._rows.get(f"layers.{self._layer}.q_pre_rope", []))) == len(self.tokens)
                keep("k" if has_queries else "q", q, rotated)
            return rotated

        def warmed(*args: Any) -> Any:
            scale = warm(*args)  # type: ignore[misc]
            self._rows[f"layers.{self._layer}.q_post_rope"][-1] *= scale.reshape(-1, 1).cpu()
            return scale

        if rotate is not None:
            self._undo.enter_context(patch.object(code, "apply_rotary_pos_emb", recorded))
        if warm is not None:
            self._undo.enter_context(patch.object(code, "get_llama_4_attn_scale", warmed))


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
    steps = min(decode_steps if continuation is None else len(continuation), positions - len(fed))
    settings = {**GREEDY, **(sampling or {})}
    sample = _sampler(settings)
    stops = model.generation_config.eos_token_id
    stops = stops if isinstance(stops, list) else [stops]

    cache = None
    with torch.no_grad(), Recorder(model) as recorder:
        for step in range(steps + 1):
            on_step(step, steps + 1)
            output = model(input_ids=torch.tensor([fed], device=model.device), past_key_values=cache, use_cache=True)
            cache = output.past_key_values
            next_token = sample(output.logits[0, -1], recorder.tokens)
            if step == steps or (continuation is None and next_token in stops):
                break
            fed = [next_token if continuation is None else continuation[step]]

    sampled = {"sampling": settings, "nextToken": next_token, "stopReason": "eos" if next_token in stops else "length"}
    recorder.save(out, prompt=prompt, messages=messages, **(sampled if continuation is None else {}))


def load(name: str, precision: str = "f32", device: str = "cpu") -> tuple[Any, Any]:
    """The model and tokenizer of a folder, a Hub name or a GGUF file. No code from the model's files is run."""
    path = Path(name)
    options: dict[str, Any] = {"trust_remote_code": False}
    if path.is_file():
        name = str(path.parent)
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                options["gguf_file"] = path.name
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    options["dtype" if int(transformers.__version__.split(".")[0]) >= 5 else "torch_dtype"] = DTYPES[precision]
    # Only eager attention applies every setting, such as Gemma 2's soft cap.
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, attn_implementation="eager", **options)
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
            *load(arguments.model, arguments.precision, arguments.device),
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
