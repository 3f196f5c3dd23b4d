"""Write what runtimes with an embedding model's usual mistakes give.

Usage: python encoder_runs.py MODEL OUT
"""

import sys
from typing import Any

import torch
import transformers
from safetensors.torch import save_file

folder, out = sys.argv[1:]
torch.set_grad_enabled(False)
model = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager")
ids = transformers.AutoTokenizer.from_pretrained(folder)("Ada has a green owl.", return_tensors="pt").input_ids
count = ids.shape[1]


def write(name: str, *, pool: Any = lambda rows: rows.mean(0), padding: int = 0, token_type: int = 0) -> None:
    fed = torch.nn.functional.pad(ids, (0, padding))
    states = model(fed, token_type_ids=torch.full_like(fed, token_type), output_hidden_states=True).hidden_states
    rows = [state[0, :count].clone() for state in states]
    vector = {"normalized": torch.nn.functional.normalize(pool(rows[-1])[None]), "tokens": ids[0]}
    layers = {f"layers.{layer}.layer_output": state for layer, state in enumerate(rows[1:])}
    metadata = {"format": "faultline-trace/1", "precision": "f32"}
    save_file({**vector, "embeddings": rows[0], **layers}, f"{out}/{name}.layers.safetensors", metadata)
    save_file(vector, f"{out}/{name}.vector.safetensors", metadata)


write("correct")
write("pooling", pool=lambda rows: rows[0])
write("token-types", token_type=1)
write("padding-mask", padding=5)

batch = transformers.AutoTokenizer.from_pretrained(folder)(
    ["Ada has a green owl.", "Hi."], padding=True, return_tensors="pt"
)
hidden = model(**batch).last_hidden_state
for name, weights in {"correct": batch.attention_mask, "pooling": torch.eye(count)[:1]}.items():
    dump = {
        "input_ids": batch.input_ids,
        "attention_mask": batch.attention_mask,
        "last_hidden_state": hidden,
        "sentence_embedding": torch.nn.functional.normalize((hidden * weights[..., None]).sum(1)),
    }
    save_file(dump, f"{out}/{name}.batch.safetensors")
