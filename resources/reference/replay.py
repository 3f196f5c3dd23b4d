"""Runs one stage of a model on given inputs.

The model's own forward pass runs, so that it makes its masks and positions itself. Layers and branches whose output is
given are skipped, given values are put in at their taps, and the pass ends at the tap that is wanted.
"""

from __future__ import annotations

import copy
import json
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers
from channel import Channel
from checkpoint import Checkpoint, skeleton, slots_of
from faultline_trace import Structure, Taps, hidden_in
from intercept import Intercept, standardized

HEAD = "lm_head"
KEPT_VARIANTS = 16


@dataclass
class Call:
    # None runs the whole model.
    target: str | None
    tokens: list[int]
    given: dict[str, Any] = field(default_factory=dict)
    # Other values for keys of the text's config; `a.b` is a key of a section.
    config: dict[str, Any] = field(default_factory=dict)
    # firstPosition, tokenType, and padding: how many unmasked pad tokens follow.
    inputs: dict[str, int] = field(default_factory=dict)
    weights: dict[str, int] = field(default_factory=dict)
    noise: dict[str, float] | None = None
    in_f16: bool = False
    dtype: Any = torch.float32
    # Is shown each tap's name and rows, and a router's number of choices.
    watch: Callable[[str, Any, int], None] | None = None


class Reached(BaseException):
    """Ends a pass at its target, through any handler of the model's own."""


class Variant:
    """The model under one config."""

    def __init__(self, config: Any, trust_remote_code: bool) -> None:
        self.model = skeleton(config, trust_remote_code)
        self.structure = Structure(self.model)
        self.slots = slots_of(self.model)
        paths = {id(module): path for path, module in self.model.named_modules()}
        self.layer_path = paths[id(self.structure.layers)]
        self.layer_weights: list[list[str]] = [[] for _ in self.structure.layers]
        # By the module that holds them.
        self.outside_weights: dict[str, list[str]] = {}
        for name in self.slots:
            if name.startswith(f"{self.layer_path}."):
                self.layer_weights[int(name[len(self.layer_path) + 1 :].split(".")[0])].append(name)
            else:
                self.outside_weights.setdefault(name.rpartition(".")[0], []).append(name)

    def shapes(self) -> dict[str, Any]:
        return {name: weight.shape for name, weight in self.model.named_parameters()}


class Replayer:
    def __init__(self, folder: Path, trust_remote_code: bool, channel: Channel, supplied: dict[str, list[int]]) -> None:
        self.folder = folder
        self.trust_remote_code, self._channel = trust_remote_code, channel
        self.config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
        # Faultline unpacks the weights, so Transformers builds the plain model.
        for config in (self.config, self.config.get_text_config()):
            vars(config).pop("quantization_config", None)
        self.base = Variant(self.config, trust_remote_code)
        self.checkpoint = Checkpoint(folder, self.base.model, channel, supplied)
        self._variants: OrderedDict[str, Variant] = OrderedDict()
        self._looked_up: dict[str, tuple[Any, Any]] = {}
        # What `describe` finds out. The parameters that stay with Faultline, as they are as long as the vocabulary:
        self.tables: set[str] = set()
        # By tap: None where its module gives a tensor, else a sequence of the kind and length that it gives.
        self.returns: dict[str, Any] = {}
        # Whether a layer needs more of the earlier ones than their output, so that nothing can be skipped.
        self.runs_all = False
        self.on_load: Callable[[list[str]], None] = lambda names: None

    def _variant(self, changes: dict[str, Any]) -> Variant:
        if not changes:
            return self.base
        key = json.dumps(changes, sort_keys=True)
        if key not in self._variants:
            config = copy.deepcopy(self.config)
            text = config.get_text_config()
            for path, stated in changes.items():
                name, *inner = path.split(".")
                value = None if stated == "none" else stated
                if not hasattr(text, name):
                    raise ValueError(f"config.json has no {name}")
                section = getattr(text, name)
                for part in inner[:-1]:
                    section = section[part]
                if inner:
                    section.update({inner[-1]: value})
                else:
                    setattr(text, name, value)
            variant = Variant(config, self.trust_remote_code)
            if not variant.shapes().items() <= self.base.shapes().items():
                raise ValueError(f"{key} calls for other weights")
            self._variants[key] = variant
            if len(self._variants) > KEPT_VARIANTS:
                self._variants.popitem(last=False)
        return self._variants[key]

    def run(self, call: Call) -> Any:
        return _Pass(self, self._variant(call.config), call).run()

    def use_table(self, call: Call, name: str, function: str, value: Any) -> Any:
        [source] = self.checkpoint.sources[name]
        if function == "linear":
            return self._channel.ask({"ask": "product", "weight": source}, [value.float()]).reshape(
                *value.shape[:-1], -1
            )
        key = (call.weights.get(source, 0), value.flatten().tolist())
        if self._looked_up.get(source, (None,))[0] != key:
            self._looked_up[source] = key, self._channel.ask({"ask": "rows", "weight": source, "rows": key[1]})
        return self._looked_up[source][1].reshape(*value.shape, -1).clone()


class _Pass:
    def __init__(self, replayer: Replayer, variant: Variant, call: Call) -> None:
        self._replayer, self._variant, self._call = replayer, variant, call
        self._rows = len(call.tokens)
        self._padding = call.inputs.get("padding", 0) if call.target not in ("final_norm", HEAD) else 0
        count = len(variant.structure.layers)
        target = call.target or ""
        # -1 before the layers, and their count after them.
        self._layer = -1 if target == "embeddings" else count
        if target.startswith("layers."):
            self._layer = int(target.split(".")[1])
        self._runs_all = call.target is None or (target != HEAD and (replayer.runs_all or self._padding > 0))
        self._real = [
            index for index in range(count) if index == self._layer or (self._runs_all and index < self._layer)
        ]
        self._choices = 0
        self._result: Any = None
        is_fine = call.target is None or call.target.count(".") > 2 or target.endswith(("_proj", "ffn_gate", "ffn_up"))
        self._taps = Taps(variant.structure, self._tap, self._real, fine=is_fine)
        self._taps.fed = self._rows + self._padding
        tables = {id(table[key]): name for name in replayer.tables for table, key in [variant.slots[name]]}
        self._intercept = Intercept(tables, lambda *args: replayer.use_table(call, *args).to(call.dtype), self._choose)
        self._intercept.in_f16 = call.in_f16
        self._intercept.is_active = call.target in (None, "embeddings")
        if call.noise:
            self._intercept.share, self._intercept.product_share = call.noise["share"], call.noise["productShare"]
            self._intercept.eight_bit_block = int(call.noise["eightBitBlock"])
            self._intercept.random.manual_seed(int(call.noise["seed"]))

    def run(self) -> Any:
        try:
            with ExitStack() as undo:
                self._prepare(undo)
                undo.enter_context(self._taps)
                undo.enter_context(self._intercept)
                output = self._variant.model(**self._arguments())
                if self._variant.structure.has_head:
                    self._tap(HEAD, output.logits.reshape(self._taps.fed, -1))
        except Reached:
            return self._result
        if self._call.target is not None:
            raise ValueError(f"the model never computes {self._call.target}")
        return None

    def _arguments(self) -> dict[str, Any]:
        inputs, text = self._call.inputs, self._variant.model.config.get_text_config()
        ids = torch.tensor([self._call.tokens + [getattr(text, "pad_token_id", 0) or 0] * self._padding])
        arguments = {"input_ids": ids, "use_cache": False} if self._variant.structure.has_head else {"input_ids": ids}
        if inputs.get("firstPosition"):
            arguments["position_ids"] = inputs["firstPosition"] + torch.arange(ids.shape[1])[None]
        if inputs.get("tokenType"):
            arguments["token_type_ids"] = torch.full_like(ids, inputs["tokenType"])
        return arguments

    def _tap(self, name: str, rows: Any, choices: int = 0) -> Any:
        if self._call.watch:
            self._call.watch(name, rows, choices)
        if name == self._call.target:
            self._result = rows[: self._rows].float()
            raise Reached
        if name == "final_norm":
            self._intercept.is_active = True
        given = self._call.given.get(name)
        return None if given is None else torch.cat([given.to(rows.dtype), rows[self._rows :]])

    def _choose(self, scores: Any, count: int) -> Any:
        if scores.numel() != self._taps.fed * scores.shape[-1] or self._taps.layer is None or self._padding:
            return None
        self._choices += 1
        prefix = f"layers.{self._taps.layer}"
        self._tap(
            f"{prefix}.router_scores_{self._choices}", standardized(scores.reshape(self._rows, -1).float()), count
        )
        mask = self._call.given.get(f"{prefix}.router_choice_{self._choices}")
        return mask if mask is not None and bool(((mask != 0).sum(-1) == count).all()) else None

    def _prepare(self, undo: ExitStack) -> None:
        variant, structure = self._variant, self._variant.structure
        for path, names in variant.outside_weights.items():
            self._load_for(undo, variant.model.get_submodule(path), names, keeps=True)
        for index, layer in enumerate(structure.layers):
            if index not in self._real:
                self._skip(undo, layer, f"layers.{index}.layer_output")
                continue
            self._load_for(undo, layer, variant.layer_weights[index], keeps=False)
            undo.enter_context(layer.register_forward_pre_hook(lambda *_, index=index: self._enter(index)))
            for step, branch in [("attention_output", structure.mixers[index]), ("ffn_output", structure.ffns[index])]:
                name = f"layers.{index}.{step}"
                if name in self._call.given and name in self._replayer.returns and not self._runs_all:
                    self._skip(undo, branch, name)
        if self._call.target == "final_norm":
            undo.enter_context(structure.layers[-1].register_forward_hook(lambda *_: self._enter(self._layer)))

    def _enter(self, layer: int) -> None:
        self._choices = 0
        self._intercept.is_active = self._call.target is None or layer == self._layer

    def _skip(self, undo: ExitStack, module: Any, name: str) -> None:
        """It gives its given output, or else its input."""

        def forward(*args: Any, **kwargs: Any) -> Any:
            output = self._taps.through(name, hidden_in(args, kwargs))
            like = self._replayer.returns[name]
            return output if like is None else type(like)([output, *like[1:]])

        undo.enter_context(patch.object(module, "forward", forward))

    def _load_for(self, undo: ExitStack, module: Any, names: list[str], keeps: bool) -> None:
        """The weights are in place while the module runs; with `keeps`, until the pass ends."""
        own = undo.enter_context(ExitStack())

        def load(*_: Any) -> None:
            self._replayer.on_load(names)
            own.enter_context(self._loaded([name for name in names if name not in self._replayer.tables]))

        undo.enter_context(module.register_forward_pre_hook(load))
        if not keeps:
            undo.enter_context(module.register_forward_hook(lambda *_: own.close()))

    @contextmanager
    def _loaded(self, names: list[str]) -> Iterator[None]:
        with torch._C.DisableTorchFunction():
            values = self._replayer.checkpoint.values(names, self._call.weights)
        slots = [self._variant.slots[name] for name in values]
        before = [table[key] for table, key in slots]
        for (table, key), value in zip(slots, values.values()):
            table[key] = value.to(self._call.dtype) if value.is_floating_point() else value
        try:
            yield
        finally:
            for (table, key), value in zip(slots, before):
                table[key] = value
