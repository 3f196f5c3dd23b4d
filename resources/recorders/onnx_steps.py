"""Finds the tensors of an ONNX graph that are boundaries.

Exporters keep the path of the module that each node came from. So a module's input is the tensor that enters its nodes,
and its output the one that leaves them. Where that is not exactly one tensor, the step is left out.
"""

from __future__ import annotations

import ast
import os
import re
from collections import defaultdict
from typing import Any

from recording import branches_of

LAYER = re.compile(r"(?:^|\.)(?:layers?|h|blocks?)\.(\d+)$")
# They read a tensor's shape, and none of its values.
MEASURING = {"Shape", "Size"}
# They pass values on. Quantizers name them for a neighbour, which may be in another module.
PASSING = {"Cast", "CastLike", "Identity", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"}
WEIGHTED = re.compile(r"MatMul|Gemm|Attention|Conv|Normalization")
MIXING = re.compile(r"Softmax|Attention|Conv|Scan|Loop")
# Its first two inputs are added, and its fourth output is that sum.
SUM_AND_NORM = re.compile(r"Skip\w*LayerNormalization")

Scope = tuple[str, ...]


def stated_scope(node: Any) -> Scope | None:
    """As ("model", "layers", "0", "mlp"). An optimizer renames a fused node, and keeps the name of its output."""
    for entry in getattr(node, "metadata_props", []):
        if entry.key == "pkg.torch.onnx.name_scopes":
            modules = ast.literal_eval(entry.value)[:-1]
            return tuple(modules[-1].split(".")) if modules else ()
    for name in (node.name, *node.output[:1]):
        if name.startswith("/"):
            return tuple(re.split(r"[/.]", re.sub(r"/output_\d+$", "", name).rpartition("/")[0])[1:])
    return None


class Flow:
    """The nodes whose values follow from the tokens, and what each reads."""

    def __init__(self, graph: Any, tokens: str) -> None:
        self.nodes: list[Any] = []
        self.reads: list[list[str]] = []
        self.maker: dict[str, int] = {}
        self.readers: dict[str, list[int]] = defaultdict(list)
        origin = {tokens: tokens}
        for node in graph.node:
            inputs = node.input[:1] if node.op_type in PASSING else node.input
            reads = [origin[name] for name in inputs if name in origin]
            if not reads or node.op_type in MEASURING:
                continue
            if node.op_type in PASSING:
                origin[node.output[0]] = reads[0]
                continue
            for name in reads:
                self.readers[name].append(len(self.nodes))
            for name in filter(None, node.output):
                origin[name], self.maker[name] = name, len(self.nodes)
            self.nodes.append(node)
            self.reads.append(reads)
        self.members: dict[Scope, set[int]] = defaultdict(set)
        for index, scope in enumerate(self._scopes()):
            for length in range(1, len(scope) + 1):
                self.members[scope[:length]].add(index)

    def _scopes(self) -> list[Scope]:
        """A node that names no module is in the innermost that holds both its neighbours."""
        stated = [stated_scope(node) for node in self.nodes]
        before, after = list(stated), list(stated)
        for index, reads in enumerate(self.reads):
            makers = [self.maker[name] for name in reads if name in self.maker]
            if before[index] is None and makers:
                before[index] = before[max(makers)]
        for index in reversed(range(len(self.nodes))):
            readers = [reader for name in self.nodes[index].output for reader in self.readers.get(name, [])]
            if after[index] is None and readers:
                after[index] = after[min(readers)]
        return [tuple(os.path.commonprefix([one or (), other or ()])) for one, other in zip(before, after)]

    def children(self, scope: Scope) -> list[str]:
        return [inner[-1] for inner in self.members if inner[:-1] == scope]

    def entries(self, scope: Scope) -> set[str]:
        inside = self.members.get(scope, set())
        return {name for index in inside for name in self.reads[index] if self.maker.get(name) not in inside}

    def exits(self, scope: Scope) -> set[str]:
        inside = self.members.get(scope, set())
        made = [name for index in inside for name in self.nodes[index].output]
        return {name for name in made if any(reader not in inside for reader in self.readers.get(name, []))}

    def sum_after(self, names: set[str]) -> Any:
        """The fused node that adds these tensors up, or None."""
        readers = [self.nodes[reader] for name in names for reader in self.readers[name]]
        return next((node for node in readers if SUM_AND_NORM.fullmatch(node.op_type)), None)


def _only(names: set[str]) -> str | None:
    return next(iter(names)) if len(names) == 1 else None


def _branch_output(flow: Flow, scope: Scope) -> str | None:
    exits = flow.exits(scope)
    fused = flow.sum_after(exits)
    has_bias_to_come = fused is not None and any(fused.input[3 if "Simplified" in fused.op_type else 4 :])
    return None if has_bias_to_come else _only(exits)


def _layer_output(flow: Flow, scope: Scope) -> str | None:
    """Where the last sum is fused with the next norm, that node is made to give it out."""
    exits = flow.exits(scope)
    fused = flow.sum_after(exits) if len(exits) == 2 else None
    if fused is None:
        return _only(exits)
    fused.output.extend([""] * (4 - len(fused.output)))
    fused.output[3] = fused.output[3] or f"{fused.output[0]}_sum"
    return str(fused.output[3])


def _layer_steps(flow: Flow, scope: Scope, norms_heads: bool) -> dict[str, str | None]:
    steps = {"layer_output": _layer_output(flow, scope)}
    mixer, ffn = (name and (*scope, name) for name in branches_of(flow.children(scope)))
    if ffn:
        steps |= {"ffn_input": _only(flow.entries(ffn)), "ffn_output": _branch_output(flow, ffn)}
    if mixer and any(MIXING.search(flow.nodes[index].op_type) for index in flow.members[mixer]):
        steps |= {"input_norm": _only(flow.entries(mixer)), "attention_output": _branch_output(flow, mixer)}
        for part in "qk":
            module = f"{part}_norm" if norms_heads else f"{part}_proj"
            steps[f"{part}_pre_rope"] = _only(flow.exits((*mixer, module)))
    return steps


def find_steps(graph: Any, tokens: str, config: dict[str, Any]) -> dict[str, str]:
    """By step, the name of its tensor."""
    flow = Flow(graph, tokens)
    layers: dict[int, Scope] = {}
    for scope in sorted(flow.members, key=len):
        found = LAYER.search(".".join(scope))
        # Some exporters number the final norm as one more layer.
        if found and not any("final" in child for child in flow.children(scope)[:1]):
            layers.setdefault(int(found[1]), scope)
    # An optimizer has renamed a node between two modules, and nothing says which it was the start or the end of.
    placed = {at for scope in layers.values() for child in flow.children(scope) for at in flow.members[(*scope, child)]}
    unnamed = [at for at, node in enumerate(flow.nodes) if WEIGHTED.search(node.op_type) and stated_scope(node) is None]
    if not placed.issuperset(unnamed):
        return {}
    names = [*(".".join(scope) for scope in flow.members), *(weight.name for weight in graph.initializer)]
    # Whatever else follows a projection keeps it from being the input of RoPE.
    norms_heads = config.get("clip_qkv") or any(re.search(r"\b(q|qk|query)_\w*norm", name) for name in names)
    steps: dict[str, str | None] = {"embeddings": _only(flow.entries(layers[0])) if 0 in layers else None}
    for index, scope in layers.items():
        steps |= {f"layers.{index}.{step}": name for step, name in _layer_steps(flow, scope, bool(norms_heads)).items()}
    heads = [scope for scope in flow.members if scope[-1] in ("lm_head", "embed_out")]
    if heads:
        steps["final_norm"] = _only(flow.entries(heads[0]))
    return {step: name for step, name in steps.items() if name and name != tokens}
