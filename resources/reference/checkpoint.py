"""A model without its weights, and the weights, read when a module needs them and then let go."""

from __future__ import annotations

import json
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from channel import Channel
from faultline_trace import auto_class
from safetensors import safe_open
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import (
    WeightConverter,
    WeightRenaming,
    convert_and_load_state_dict_in_model,
    rename_source_key,
)
from transformers.initialization import no_init_weights
from transformers.modeling_utils import LoadStateDictConfig

# Beside the layer that is running, which is always held.
KEPT_BYTES = 200 * 2**20


def is_placeholder(weight: Any) -> bool:
    return bool(getattr(weight, "is_placeholder", False))


def skeleton(config: Any, trust_remote_code: bool) -> Any:
    """Each parameter is one NaN in the right shape: it takes no memory, and any use of it shows."""
    register = torch.nn.Module.register_parameter

    def register_placeholder(module: Any, name: str, weight: Any) -> None:
        if weight is not None and weight.is_floating_point() and not is_placeholder(weight):
            weight = torch.nn.Parameter(torch.full((), torch.nan).expand(weight.shape), requires_grad=False)
            weight.is_placeholder = True
            weight._is_hf_initialized = True  # So Transformers writes no first values into it.
        register(module, name, weight)

    # Only eager attention applies every setting, such as a soft cap.
    options = {"dtype": torch.float32, "attn_implementation": "eager", "trust_remote_code": trust_remote_code}
    with (
        patch.object(torch.nn.Module, "register_parameter", register_placeholder),
        # In newer versions of torch, a convolution copies into its new weight, which a placeholder cannot take.
        patch.object(torch.nn.modules.conv._ConvNd, "reset_parameters"),
        no_init_weights(),
    ):
        model = auto_class(config).from_config(config, experts_implementation="eager", **options)
    model.tie_weights()
    return model.eval()


def slots_of(model: Any) -> dict[str, tuple[dict[str, Any], str]]:
    """Where each parameter and buffer is held, by its full name."""
    return {
        f"{path}.{name}".lstrip("."): (table, name)
        for path, module in model.named_modules(remove_duplicate=False)
        for table in (module._parameters, module._buffers)
        for name, weight in table.items()
        if weight is not None
    }


class Checkpoint:
    """`versions` name the stored tensors that Faultline has other values for, which it is asked for when needed."""

    def __init__(self, folder: Path, model: Any, channel: Channel, supplied: dict[str, list[int]]) -> None:
        self._model, self._channel = model, channel
        # The shapes of the tensors that only Faultline can read, such as packed ones.
        self._supplied = supplied
        self._files = {name: file for file in self._files_in(folder) for name in safe_open(file, "pt").keys()}  # noqa: SIM118
        self._conversions = get_model_conversion_mapping(model)
        self._kept: OrderedDict[Any, dict[str, Any]] = OrderedDict()
        self._slots = slots_of(model)
        # By parameter: the stored tensors that it is made from, and whether that takes more than a new name.
        self.sources: dict[str, list[str]] = defaultdict(list)
        self.converted: set[str] = set()
        self._first_target: dict[str, str] = {}
        self._find_sources()

    @staticmethod
    def _files_in(folder: Path) -> list[Path]:
        index = folder / "model.safetensors.index.json"
        if not index.is_file():
            return [folder / "model.safetensors"]
        return [folder / name for name in sorted(set(json.loads(index.read_bytes())["weight_map"].values()))]

    def _find_sources(self) -> None:
        state = self._model.state_dict(keep_vars=True)
        renamings = [entry for entry in self._conversions if isinstance(entry, WeightRenaming)]
        converters = [entry for entry in self._conversions if isinstance(entry, WeightConverter)]
        prefix = self._model.base_model_prefix
        for source in self._files | self._supplied:
            target, pattern = rename_source_key(source, renamings, converters, prefix, state)
            if target not in state:
                target, pattern = rename_source_key(source, [], [], prefix, state)
            if target not in state:
                continue
            converter = next((entry for entry in converters if pattern in entry.source_patterns), None)
            # One stored tensor may be split into several parameters.
            endings = converter.target_patterns if converter else [target]
            for each in {target.replace(endings[0], ending) for ending in endings} & state.keys():
                self.sources[each].append(source)
                self._first_target[each] = target
                if converter:
                    self.converted.add(each)
        # A tied parameter is stored under one of its names.
        stored = {id(state[name]): name for name in self.sources}
        self._twin = {
            name: stored[id(weight)]
            for name, weight in state.items()
            if name not in self.sources and id(weight) in stored
        }
        self.sources = {**self.sources, **{name: self.sources[twin] for name, twin in self._twin.items()}}

    def values(self, names: Iterable[str], versions: dict[str, int]) -> dict[str, Any]:
        """The parameters that the files have, in F32."""
        stored_as = {name: self._twin.get(name, name) for name in names if name in self.sources}
        keys = {name: tuple((source, versions.get(source, 0)) for source in self.sources[name]) for name in stored_as}
        self._make_room(set(keys.values()))
        for name, key in keys.items():
            if key not in self._kept:
                self._kept[key] = self._load(stored_as[name], key)
            self._kept.move_to_end(key)
        return {name: self._kept[key][stored_as[name]] for name, key in keys.items()}

    def _make_room(self, needed: set[Any]) -> None:
        if needed <= self._kept.keys():
            return
        others = {
            key: sum(value.nbytes for value in held.values()) for key, held in self._kept.items() if key not in needed
        }
        excess = sum(others.values()) - KEPT_BYTES
        for key, size in others.items():
            if excess > 0:
                del self._kept[key]
                excess -= size

    def _read(self, source: str, version: int) -> Any:
        if source in self._supplied:
            return self._channel.ask({"ask": "values", "weight": source}).reshape(self._supplied[source])
        with safe_open(self._files[source], "pt") as file:
            if version:
                shape = file.get_slice(source).get_shape()
                return self._channel.ask({"ask": "values", "weight": source}).reshape(shape)
            tensor = file.get_tensor(source)
            # A copy lets go of the file's pages.
            return tensor.to(torch.float32 if tensor.is_floating_point() else tensor.dtype, copy=True)

    def _load(self, name: str, key: tuple[tuple[str, int], ...]) -> dict[str, Any]:
        tensors = {source: self._read(source, version) for source, version in key}
        loaded = self._convert(name, tensors) if name in self.converted else {name: tensors[key[0][0]]}
        table, field = self._slots[name]
        if name not in loaded or loaded[name].shape != table[field].shape:
            raise ValueError(f"{key[0][0]} does not have the shape that config.json gives it")
        return loaded

    def _convert(self, name: str, tensors: dict[str, Any]) -> dict[str, Any]:
        """Transformers fuses and splits them as it does when it loads a whole model."""
        slots = {
            each: self._slots[each] for each, first in self._first_target.items() if first == self._first_target[name]
        }
        before = {each: table[field] for each, (table, field) in slots.items()}
        config = LoadStateDictConfig(dtype=torch.float32, weight_mapping=self._conversions)
        convert_and_load_state_dict_in_model(self._model, tensors, config, None)
        loaded = {each: table[field].data for each, (table, field) in slots.items() if table[field] is not before[each]}
        for each, (table, field) in slots.items():
            table[field] = before[each]
        return loaded
