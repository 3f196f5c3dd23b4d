"""Messages to and from Faultline: a length, a JSON header with `sizes`, then that many arrays of F32."""

from __future__ import annotations

import json
import struct
from collections.abc import Sequence
from typing import IO, Any

import torch


class Channel:
    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer

    def send(self, header: dict[str, Any], arrays: Sequence[Any] = ()) -> None:
        text = json.dumps({**header, "sizes": [array.numel() for array in arrays]}).encode()
        self._writer.write(struct.pack("<I", len(text)) + text)
        for array in arrays:
            self._writer.write(array.detach().float().contiguous().view(-1).numpy().data)
        self._writer.flush()

    def receive(self) -> tuple[dict[str, Any], list[Any]] | None:
        """None once Faultline has gone."""
        length = self._reader.read(4)
        if len(length) < 4:
            return None
        header = json.loads(self._reader.read(struct.unpack("<I", length)[0]))
        arrays = [torch.empty(size) for size in header["sizes"]]
        for array in arrays:
            self._reader.readinto(array.numpy().data.cast("B"))  # type: ignore[attr-defined]
        return header, arrays

    def ask(self, question: dict[str, Any], arrays: Sequence[Any] = ()) -> Any:
        """Has Faultline read or multiply by a weight, in the middle of a request."""
        self.send(question, arrays)
        answer = self.receive()
        if answer is None:
            raise SystemExit
        if "error" in answer[0]:
            raise ValueError(answer[0]["error"])
        return answer[1][0]
