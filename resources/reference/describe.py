"""Finds a model's stages in one hooked pass, and proves that each can be replayed alone."""

from __future__ import annotations

import re
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import torch
import transformers
from config_keys import config_keys
from faultline_trace import COMMON_MODULES, pooling_of
from replay import HEAD, Call, Replayer, Variant

# A prime that no model has as its number of heads, so that the tokens' axis is known.
PROBE_TOKENS = 13
# Runtimes compute these in any order; a trace lists them in this one.
ATTENTION_INPUTS = {
    "q_pre_rope": [],
    "k_pre_rope": [],
    "v": [],
    "q_post_rope": ["q_pre_rope"],
    "k_post_rope": ["k_pre_rope"],
}
BRANCH_ENDS = {"input_norm": "attention_output", "ffn_input": "ffn_output"}


def describe(replayer: Replayer) -> dict[str, Any]:
    model, text = replayer.base.model, replayer.config.get_text_config()
    table = model.get_input_embeddings().weight
    tokens = [(7 + 5 * index) % len(table) for index in range(PROBE_TOKENS)]
    replayer.tables = _tables(replayer, len(table))
    survey = Survey(replayer, tokens)
    if not survey.is_finite():
        # Something other than a lookup or a product reads a table.
        replayer.tables = set()
        survey = Survey(replayer, tokens)
    if not survey.is_finite():
        lacking = [name for name, _ in model.named_parameters() if name not in replayer.checkpoint.sources]
        raise ValueError(f"its files lack {lacking[0]}" if lacking else "it gives NaN or infinity in F32")

    stages = survey.stages()
    if survey.first_failure(stages):
        replayer.runs_all = True
        stages = survey.stages()
        if failure := survey.first_failure(stages):
            raise ValueError(f"{failure} cannot be replayed from the stages before it")
    sources = replayer.checkpoint.sources
    named = {"embed_tokens.weight": table, "lm_head.weight": getattr(model.get_output_embeddings(), "weight", None)}
    names = {id(weight): name for name, weight in model.named_parameters()}
    return {
        "stages": stages,
        "layerCount": len(replayer.base.structure.layers),
        "vocabSize": len(table),
        "maxPositions": getattr(text, "max_position_embeddings", None),
        "tables": {
            key: sources[names[id(weight)]][0] for key, weight in named.items() if names.get(id(weight)) in sources
        },
        "configKeys": config_keys(text, survey.keys_read),
        "pooling": None if replayer.base.structure.has_head else pooling_of(replayer.folder),
        "hasTokenTypes": getattr(text, "type_vocab_size", 0) > 1,
    }


def _tables(replayer: Replayer, vocabulary: int) -> set[str]:
    checkpoint = replayer.checkpoint
    outside = {name for names in replayer.base.outside_weights.values() for name in names}
    return {
        name
        for name, weight in replayer.base.model.named_parameters(remove_duplicate=False)
        if name in outside and weight.ndim == 2 and len(weight) >= vocabulary
        if name in checkpoint.sources and name not in checkpoint.converted
    }


def _is_fine(step: str) -> bool:
    return "." in step or step in COMMON_MODULES.values()


class Survey:
    def __init__(self, replayer: Replayer, tokens: list[int]) -> None:
        self._replayer, self._tokens = replayer, tokens
        self.values: dict[str, Any] = {}
        self.keys_read: set[str] = set()
        self._counts: dict[str, int] = {}
        self._repeated: set[str] = set()
        # By the stage that follows them: the weights outside the layers that the pass loads.
        self._outside: dict[str, list[str]] = {"embeddings": [], "final_norm": [], HEAD: []}
        with ExitStack() as undo:
            self._note_returns(undo)
            self._note_keys(undo)
            undo.enter_context(patch.object(replayer, "on_load", self._note_load))
            # Some keys are read only while the model is built.
            Variant(replayer.config, replayer.trust_remote_code)
            replayer.run(Call(None, tokens, watch=self._watch))
        for name in self._repeated:
            if name.endswith("layer_output"):
                raise ValueError("it runs a layer more than once")
            del self.values[name]

    def _watch(self, name: str, rows: Any, choices: int) -> None:
        if name in self.values:
            self._repeated.add(name)
        self.values[name], self._counts[name] = rows.float().clone(), choices

    def _note_load(self, names: list[str]) -> None:
        following = next((name for name in self._outside if name not in self.values), None)
        if following and names and not names[0].startswith(f"{self._replayer.base.layer_path}."):
            self._outside[following] += names

    def _note_returns(self, undo: ExitStack) -> None:
        structure = self._replayer.base.structure

        def note(name: str, output: Any) -> None:
            is_sequence = isinstance(output, tuple | list)
            self._replayer.returns[name] = type(output)([None] * len(output)) if is_sequence else None

        for index, layer in enumerate(structure.layers):
            ffn = None if hasattr(layer, "experts") else structure.ffns[index]
            for step, module in [
                ("layer_output", layer),
                ("attention_output", structure.mixers[index]),
                ("ffn_output", ffn),
            ]:
                if module is not None:
                    name = f"layers.{index}.{step}"
                    undo.enter_context(
                        module.register_forward_hook(lambda _, __, output, name=name: note(name, output))
                    )

    def _note_keys(self, undo: ExitStack) -> None:
        read = transformers.PreTrainedConfig.__getattribute__

        def noted(config: Any, key: str) -> Any:
            self.keys_read.add(type(config).attribute_map.get(key, key))
            return read(config, key)

        undo.enter_context(patch.object(transformers.PreTrainedConfig, "__getattribute__", noted))

    def is_finite(self) -> bool:
        return all(
            value.isfinite().all() for name, value in self.values.items() if not _is_fine(name.split(".", 2)[-1])
        )

    def stages(self) -> list[dict[str, Any]]:
        """Each has its name, width, inputs and stored tensors; a router's choice also has its `count`."""
        layers = range(len(self._replayer.base.structure.layers))
        outputs = ["embeddings", *(f"layers.{layer}.layer_output" for layer in layers)]
        missing = [name for name in outputs if name not in self.values]
        if missing:
            raise ValueError(f"it never computes {missing[0]} for text")
        streams = [
            outputs[: count + 1] if self._replayer.runs_all else [outputs[count]] for count in range(len(outputs))
        ]
        stages = [self._stage("embeddings", [], self._outside["embeddings"])]
        for layer in layers:
            stages += self._layer_stages(layer, streams[layer])
        if "final_norm" not in self.values:
            raise ValueError("its layers are in no model of their own, whose output the head reads")
        stages.append(self._stage("final_norm", streams[-1], self._outside["final_norm"]))
        return stages + ([self._stage(HEAD, ["final_norm"], self._outside[HEAD])] if HEAD in self.values else [])

    def _stage(self, name: str, inputs: list[str], weights: list[str]) -> dict[str, Any]:
        sources = self._replayer.checkpoint.sources
        stored = dict.fromkeys(source for weight in weights for source in sources.get(weight, []))
        return {"name": name, "width": self.values[name].shape[1], "inputs": inputs, "weights": list(stored)}

    def _layer_stages(self, layer: int, stream: list[str]) -> list[dict[str, Any]]:
        prefix = f"layers.{layer}."
        weights = self._weights_by_branch(layer)
        stages = []
        # The finished branches, and what the running one has computed so far.
        done: list[str] = []
        running: list[str] = []
        branch = None
        for step in self._steps(prefix):
            name = prefix + step
            if step in BRANCH_ENDS:
                done, running, branch = done + running, [], None
            own = [earlier for earlier in running if self._may_read(step, earlier.removeprefix(prefix))]
            stage = self._stage(name, stream + done + own, weights[branch] if branch else weights["layer"])
            stages.append(stage)
            if self._counts[name]:
                name = name.replace("router_scores", "router_choice")
                stages.append(
                    {
                        **stage,
                        "name": name,
                        "inputs": [stage["name"]],
                        "weights": [],
                        "count": self._counts[stage["name"]],
                    }
                )
            if step in BRANCH_ENDS.values():
                done, running, branch = [*done, name], [], None
            elif not _is_fine(step):
                running.append(name)
                branch = BRANCH_ENDS.get(step, branch)
        return stages

    @staticmethod
    def _may_read(step: str, earlier: str) -> bool:
        return step not in ATTENTION_INPUTS or earlier not in ATTENTION_INPUTS or earlier in ATTENTION_INPUTS[step]

    def _steps(self, prefix: str) -> list[str]:
        """In the order they run, less each finer step that holds the values of another."""
        steps = [name.removeprefix(prefix) for name in self.values if name.startswith(prefix)]
        kept = [step for step in steps if not _is_fine(step)]
        for step in [step for step in steps if _is_fine(step) and re.fullmatch(r"[\w.]{1,64}", step)]:
            value = self.values[prefix + step]
            if value.isfinite().all() and not any(torch.equal(value, self.values[prefix + other]) for other in kept):
                kept.append(step)
        in_trace_order = iter([step for step in ATTENTION_INPUTS if step in kept])
        return [next(in_trace_order) if step in ATTENTION_INPUTS else step for step in steps if step in kept]

    def _weights_by_branch(self, layer: int) -> dict[str, list[str]]:
        variant = self._replayer.base
        holder, names = variant.structure.layers[layer], variant.layer_weights[layer]
        branches = {"attention_output": variant.structure.mixers[layer], "ffn_output": variant.structure.ffns[layer]}
        weights: dict[str, list[str]] = {}
        for end, branch in branches.items():
            path = next((path for path, child in holder.named_children() if child is branch), None)
            weights[end] = [name for name in names if name.startswith(f"{variant.layer_path}.{layer}.{path}.")]
        weights["layer"] = [name for name in names if not any(name in own for own in weights.values())]
        if hasattr(holder, "experts"):
            weights["ffn_output"] = weights["ffn_output"] + weights["layer"]
        return weights

    def first_failure(self, stages: list[dict[str, Any]]) -> str | None:
        """The first stage that a replay from its inputs does not give again. A layer's finer steps follow its others."""
        values = dict(self.values)
        for stage in stages:
            name = stage["name"]
            if "count" in stage:
                scores = values[stage["inputs"][0]]
                values[name] = torch.zeros_like(scores).scatter(1, scores.topk(stage["count"]).indices, 1)
            elif not _is_fine(name.split(".", 2)[-1]):
                try:
                    again = self._replayer.run(Call(name, self._tokens, {key: values[key] for key in stage["inputs"]}))
                except Exception:  # noqa: BLE001 (a model's code may raise anything when a layer is skipped)
                    return str(name)
                if not (again - values[name]).norm() <= 1e-5 * values[name].norm():
                    return str(name)
        return None
