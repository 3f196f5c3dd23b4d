"""Dump a model's modules as a user would, with one layer's attention scores scaled wrongly."""

import sys

import torch
import transformers
from faultline_modules import Recorder

folder, out, layer, prompt = sys.argv[1:]
model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
model.model.layers[int(layer)].self_attn.scaling *= 1.5
tokens = transformers.AutoTokenizer.from_pretrained(folder)(prompt, return_tensors="pt").input_ids
with torch.no_grad(), Recorder(model) as recorder:
    model(tokens)
recorder.save(out, prompt=prompt)
