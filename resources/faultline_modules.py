"""Record any PyTorch module that takes token IDs, for Faultline.

Needs: pip install torch safetensors

    from faultline_modules import Recorder

    with Recorder(model) as recorder:
        model(token_ids)
    recorder.save("run.safetensors", prompt=prompt)

Nothing is assumed of what a module computes. Outputs are saved under their modules' names, and Faultline tells each
one's boundary from its name and its values.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

PRECISIONS = {torch.float16: "f16", torch.bfloat16: "bf16"}


def _first_tensor(value: Any) -> Any:
    if isinstance(value, Mapping):
        value = [value.get("logits"), *value.values()]
    if isinstance(value, tuple | list):
        return next((part for part in value if isinstance(part, torch.Tensor)), None)
    return value if isinstance(value, torch.Tensor) else getattr(value, "logits", None)


def _layers_of(model: Any) -> list[Any]:
    """The heaviest list of modules of one class."""
    stacks: dict[tuple[int, type], list[Any]] = defaultdict(list)
    for module in model.modules():
        if isinstance(module, torch.nn.ModuleList | torch.nn.Sequential | torch.nn.ModuleDict):
            for part in module.children():
                stacks[id(module), type(part)].append(part)
    blocks: list[list[Any]] = [stack for stack in stacks.values() if any(stack[0].children())]
    return max(blocks, key=lambda stack: sum(p.numel() for part in stack for p in part.parameters()), default=[])


class Recorder:
    """Records one sequence, over all the calls of `model` that are made inside `with`.

    `modules` names those to record. By default, they are each layer and its direct parts. The first layer's input and
    the model's output are always recorded.
    """

    def __init__(self, model: Any, modules: Iterable[str] | None = None) -> None:
        self.model = model
        self.tokens: list[int] = []
        # Known only where a cache was filled in one call. Otherwise Faultline counts the tokens of `prompt`.
        self.prompt_tokens: int | None = None
        self._fed = 0
        self._precision = "f32"
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._undo = ExitStack()
        self._layers = _layers_of(model)
        # A part without weights, such as a dropout or RoPE, may be called many times in a pass.
        parts = {part for layer in self._layers for part in layer.children() if any(True for _ in part.parameters())}
        usual = [name for name, part in model.named_modules() if part in parts or part in self._layers]
        self._modules = {name: model.get_submodule(name) for name in (usual if modules is None else modules)}

    def __enter__(self) -> Recorder:  # noqa: PYI034 (typing.Self needs Python 3.11)
        hooks = [self.model.register_forward_pre_hook(self._keep_tokens, with_kwargs=True)]
        for name, module in self._modules.items():
            hooks.append(module.register_forward_hook(lambda _, __, output, name=name: self.keep(name, output)))
        for first in self._layers[:1]:
            hooks.append(
                first.register_forward_pre_hook(
                    lambda _, args, kwargs: self.keep("embeddings", [*args, *kwargs.values()]), with_kwargs=True
                )
            )
        hooks.append(self.model.register_forward_hook(lambda _, __, output: self.keep("output", output)))
        for hook in hooks:
            self._undo.enter_context(hook)
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def keep(self, name: str, value: Any) -> None:
        """Adds a tensor of the running pass, which has a row for each token or for the last. Call it for any other."""
        tensor = _first_tensor(value)
        if tensor is None or not tensor.is_floating_point():
            return
        self._precision = PRECISIONS.get(tensor.dtype, self._precision)
        axis = next((axis for axis, size in enumerate(tensor.shape[:-1]) if size == self._fed), None)
        rows = tensor.reshape(1, -1) if axis is None else tensor.movedim(axis, 0).reshape(self._fed, -1)
        self._rows[name].append(rows.detach().to("cpu", torch.float32, copy=True))

    def save(self, path: str | Path, **metadata: object) -> None:
        """`metadata` may hold prompt, messages, sampling, nextToken and stopReason."""
        if not self.tokens:
            raise ValueError("Nothing was recorded. Inside `with`, call the model itself, and not its forward()")
        fields: dict[str, object] = {"runtime": f"torch {torch.__version__}", "promptTokens": self.prompt_tokens}
        fields |= {"precision": self._precision, **metadata}
        fields = {key: value for key, value in fields.items() if value is not None}
        tensors = {name: torch.cat(parts).contiguous() for name, parts in self._rows.items()}
        strings = {key: value if isinstance(value, str) else json.dumps(value) for key, value in fields.items()}
        save_file({**tensors, "tokens": torch.tensor(self.tokens)}, str(path), strings)

    def _keep_tokens(self, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        given = [kwargs.get("input_ids"), *args, *kwargs.values()]
        ids = next((value for value in given if isinstance(value, torch.Tensor)), None)
        if ids is None or ids.is_floating_point() or ids.numel() != max(ids.shape, default=1):
            raise ValueError("Call the model with the token IDs of one sequence, as its first tensor")
        fed = ids.flatten().tolist()
        if not self.tokens:
            self.prompt_tokens = len(fed) if len(fed) > 1 else None
        elif len(fed) > 1:
            if fed[: len(self.tokens)] != self.tokens:
                raise ValueError("A Recorder holds one sequence: feed its next token or all of it, or start a new one")
            # With no cache, a model is given the whole sequence again.
            self.tokens, self.prompt_tokens = [], None
            self._rows.clear()
        self._fed = len(fed)
        self.tokens += fed
