"""What the recorders of MLX and ONNX Runtime share: the request, the decode loop and the trace file."""

from __future__ import annotations

import importlib.util
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

MISSING_PACKAGES_EXIT_CODE = 3

# The parts of a layer, told by their names as faultline_trace.py tells those of the reference.
MIXER = re.compile(r"attn|attention|mamba|mixer|conv|ssm|temporal|recurrent|retention", re.IGNORECASE)
FFN = re.compile(r"mlp|ffn|feed_?forward|moe", re.IGNORECASE)
NEITHER = re.compile(r"norm|(^|_)ln|dropout|cross|encoder_", re.IGNORECASE)


def require(*modules: str) -> None:
    missing = [name for name in modules if importlib.util.find_spec(name) is None]
    if missing:
        print(f"No module named {', '.join(missing)}.", file=sys.stderr)
        sys.exit(MISSING_PACKAGES_EXIT_CODE)


def branches_of(children: Iterable[str]) -> tuple[str | None, str | None]:
    """The names of a layer's mixer of tokens and its FFN. None where it has several, or none."""
    names = {name for name in children if not NEITHER.search(name)}
    ffns = [name for name in names if FFN.search(name)]
    mixers = [name for name in names if MIXER.search(name) and name not in ffns]
    # With experts beside it, the FFN is only one term of the branch.
    return mixers[0] if len(mixers) == 1 else None, ffns[0] if len(ffns) == 1 and "experts" not in names else None


class Recording:
    """One sequence's steps, over its forward passes. `request` is Faultline's request.json."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.tokens: list[int] = []
        self.metadata: dict[str, Any] = {"notes": []}
        self._rows: dict[str, list[Any]] = defaultdict(list)
        self._origins: dict[str, str] = {}

    def keep(self, name: str, rows: Any, origin: str) -> None:
        """Adds [tokens, width] rows to a step. `origin` is what the runtime calls it."""
        self._rows[name].append(rows)
        self._origins[name] = origin

    def decode(self, prompt: list[int], forward: Callable[[list[int]], Any], positions: int, has_cache: bool) -> None:
        """`forward` runs some more tokens, and gives the last one's logits. The likeliest token is fed next."""
        if not 0 < len(prompt) <= positions:
            raise ValueError(f"The prompt has {len(prompt)} tokens, and the model takes from 1 to {positions}")
        continuation = self.request.get("continuation")
        wanted = self.request["decodeSteps"] if continuation is None else len(continuation)
        steps = min(wanted, positions - len(prompt)) if has_cache else 0
        self.metadata["promptTokens"] = len(prompt)
        fed = prompt
        for step in range(steps + 1):
            print(f"step {step} of {steps + 1}", file=sys.stderr, flush=True)
            logits = forward(fed)
            self.tokens += fed
            if step < steps:
                fed = [int(logits.argmax()) if continuation is None else continuation[step]]

    def save(self, path: Path) -> None:
        import numpy as np
        from safetensors.numpy import save_file

        joined = {name: np.concatenate(parts, dtype=np.float32) for name, parts in self._rows.items()}
        # Many models apply their head, and the norm before it, only to the rows that are sampled from.
        outputs = ("logits", "final_norm", "pooled", "normalized")
        tensors = {name: rows for name, rows in joined.items() if len(rows) == len(self.tokens) or name in outputs}
        fields: dict[str, Any] = {
            "format": "faultline-trace/1",
            "origins": {name: self._origins[name] for name in tensors},
            **{key: self.request[key] for key in ("prompt", "messages") if key in self.request},
            **self.metadata,
        }
        strings = {key: value if isinstance(value, str) else json.dumps(value) for key, value in fields.items()}
        contiguous = {name: np.ascontiguousarray(rows) for name, rows in tensors.items()}
        save_file({**contiguous, "tokens": np.array(self.tokens, np.int32)}, str(path), strings)


def main(record: Callable[[Path, Recording, Path], None]) -> None:
    """Usage: SCRIPT MODEL FOLDER. It reads request.json in the folder, and writes trace.safetensors."""
    model, folder = map(Path, sys.argv[1:3])
    recording = Recording(json.loads((folder / "request.json").read_bytes()))
    try:
        record(model, recording, folder)
    except Exception as error:  # noqa: BLE001 (a runtime may raise anything, and its message is what the user needs)
        sys.exit(f"{type(error).__name__}: {error}")
    recording.save(folder / "trace.safetensors")
