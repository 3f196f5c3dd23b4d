"""The places where a fault can be planted, whatever its cause."""

from __future__ import annotations

import math
from collections.abc import Callable
from random import Random
from typing import Any

from runtime import Fault, Runtime

Planter = Callable[[Runtime, Random], Fault | None]


def log_uniform(rng: Random, low: float, high: float) -> float:
    return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.3g}")


def in_matrix(
    run: Runtime, rng: Random, note: str, edit: Callable[[Any], Any], names: list[str] | None = None
) -> Fault:
    name = rng.choice([name for name in run.projections(run.layers[0]) if not names or name in names])
    return Fault(f"{name} {note}", lambda layer: run.edit_matrix(run.projections(layer)[name], edit))


def in_norms(run: Runtime, rng: Random, note: str, change: Callable[[Any], None], may_be_all: bool = True) -> Fault:
    names = list(run.norms(run.layers[0]))
    chosen = names if may_be_all and rng.random() < 0.5 else [rng.choice(names)]

    def plant(layer: Any) -> None:
        for name in chosen:
            change(run.norms(layer)[name])

    return Fault(f"{' '.join(chosen)} {note}", plant)


def in_attention(run: Runtime, phase: str = "", **settings: Any) -> Fault:
    return Fault(str(settings), lambda _: run.change_attention(**settings), phase=phase or "both")


def in_rope(
    run: Runtime,
    note: str,
    edit: Callable[[dict[str, Any]], dict[str, Any]] = dict,
    size: int = 0,
    place: Callable[[Any], Any] = lambda positions: positions,
) -> Fault | None:
    if run.is_gpt2:
        return None
    return Fault(note, lambda _: run.change_rope(edit(run.rope_parameters()), size or run.head_dim, place))


def in_logits(run: Runtime, note: str, edit: Callable[[Any], Any]) -> Fault:
    head = run.model.lm_head.forward
    return Fault(note, outside=lambda: run.set(run.model.lm_head, "forward", lambda hidden: edit(head(hidden))))
