"""Write a random GPT-NeoX of 6 GB, and a run of it in which one matrix is transposed. It needs 9 GB of memory.

Usage: python large_model.py FOLDER
"""

import sys
from pathlib import Path

import torch
import transformers
from record_runs import run, save
from transformers.initialization import no_init_weights

FAULTY_LAYER = 17
TOKENS = list(range(100, 132))

out = Path(sys.argv[1])
torch.set_grad_enabled(False)
config = transformers.GPTNeoXConfig(
    vocab_size=50304, hidden_size=2560, intermediate_size=10240, num_hidden_layers=35, num_attention_heads=32
)
with no_init_weights():
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16, attn_implementation="eager")
# Drawing three billion values would take longer than all the rest.
pool = torch.randn(2**27 + 2**20).bfloat16()
for index, (name, weight) in enumerate(model.named_parameters()):
    values = pool[997 * index :][: weight.numel()].view(weight.shape)
    is_norm = weight.ndim == 1 and name.endswith("weight")
    weight.copy_(values * (weight.shape[-1] ** -0.5 if weight.ndim > 1 else 0.1) + is_norm)
model.save_pretrained(out / "model", max_shard_size="2GB")

matrix = model.gpt_neox.layers[FAULTY_LAYER].attention.dense.weight
matrix.copy_(matrix.T.clone())


def widen(module: torch.nn.Module, _: object) -> None:
    module.float()


def narrow(module: torch.nn.Module, _: object, __: object) -> None:
    module.bfloat16()


# The run is in F32, with one module widened at a time. The weights are BF16 values, so that loses nothing.
for module in model.modules():
    if list(module.parameters(recurse=False)):
        module.register_forward_pre_hook(widen)
        module.register_forward_hook(narrow)
save(out / "faulty.safetensors", run(model.eval(), TOKENS), TOKENS, "f32")
