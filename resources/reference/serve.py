"""Transformers as Faultline's reference: a child process that describes models and replays their stages.

It reads requests from stdin and ends when that closes. Everything that a library prints goes to stderr.
"""

from __future__ import annotations

import os
import sys
import traceback
from pathlib import Path
from typing import Any

MISSING_PACKAGES_EXIT_CODE = 3
OLDEST_TRANSFORMERS = (5, 0)
KEPT_MODELS = 4

replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_DEACTIVATE_ASYNC_LOAD"] = "1"

try:
    import torch
    import transformers

    if tuple(int(part) for part in transformers.__version__.split(".")[:2]) < OLDEST_TRANSFORMERS:
        raise ImportError(f"Transformers {transformers.__version__} is older than 5.0")
except ImportError as missing:
    print(missing, file=sys.stderr)
    sys.exit(MISSING_PACKAGES_EXIT_CODE)

from channel import Channel
from describe import describe
from replay import Call, Replayer

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


class Server:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.models: dict[int, Replayer] = {}

    def open(self, request: dict[str, Any], _: list[Any]) -> tuple[dict[str, Any], list[Any]]:
        replayer = Replayer(Path(request["folder"]), request["trustRemoteCode"], self.channel, request["supplied"])
        description = describe(replayer)
        self.models[request["model"]] = replayer
        for old in list(self.models)[:-KEPT_MODELS]:
            del self.models[old]
        return {**description, "runtime": f"transformers {transformers.__version__}"}, []

    def run(self, request: dict[str, Any], arrays: list[Any]) -> tuple[dict[str, Any], list[Any]]:
        given = {name: array.reshape(len(request["tokens"]), -1) for name, array in zip(request["given"], arrays)}
        fields = ("target", "tokens", "config", "inputs", "weights", "noise")
        call = Call(
            given=given,
            in_f16=request["inF16"],
            dtype=TYPES[request["type"]],
            **{field: request[field] for field in fields},
        )
        return {}, [self.models[request["model"]].run(call)]

    def serve(self) -> None:
        self.channel.send({"ready": True})
        while message := self.channel.receive():
            request, arrays = message
            try:
                self.channel.send(*getattr(self, request["do"])(request, arrays))
            except Exception as error:  # noqa: BLE001 (a model's code may raise anything)
                traceback.print_exc()
                kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
                self.channel.send({"error": f"{kind}{error}"})


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    Server(Channel(sys.stdin.buffer, replies)).serve()
