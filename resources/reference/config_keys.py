"""The keys of a config that a runtime could get wrong while its weights still fit."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

IRRELEVANT = re.compile(
    r"^_|^(output|return|use_cache|is_encoder|add_cross|tie_|id2|label2|problem|chunk_size_feed)|token_id|drop|init"
    r"|loss|jitter|dtype|version|^architectures$|^model_type$|kernels|pretraining|gradient|bias$"
)
SIZES = re.compile(r"(^|_)(size|dim|heads?|layers?|rank|experts|embd|state|expand|conv|kernel)$|^d_")
NOT_SIZES = re.compile(r"window|chunk|rotary")


def _leaves(values: dict[str, Any], path: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{path}{key}.")
        else:
            yield f"{path}{key}", value


def config_keys(config: Any, read: set[str]) -> list[dict[str, Any]]:
    """Each has its `key`, its `value`, and the `fallback` that a runtime has when it misses the key."""
    try:
        defaults = dict(_leaves(type(config)().to_dict()))
    except (TypeError, ValueError):
        defaults = {}
    keys = []
    for key, value in _leaves(config.to_dict()):
        is_size = type(value) is int and SIZES.search(key) and not NOT_SIZES.search(key)
        if key.split(".")[0] in read and not IRRELEVANT.search(key) and not is_size:
            entry = {"key": key, "value": value, "fallback": defaults.get(key, value)}
            # JSON has no infinity.
            if not re.search("Infinity|NaN", json.dumps(entry, default=str)):
                keys.append(json.loads(json.dumps(entry, default=str)))
    return keys
