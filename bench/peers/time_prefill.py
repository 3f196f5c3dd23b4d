"""Time PyTorch's F32 prefill, and print the seconds of each run and the top token, for each list of token IDs."""

import json
import sys
import time

import torch
import transformers

folder, threads, runs, prompts = sys.argv[1:]
torch.set_num_threads(int(threads))
model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
timings = []
with torch.inference_mode():
    for tokens in json.loads(prompts):
        seconds = []
        for _ in range(int(runs)):
            start = time.perf_counter()
            logits = model(torch.tensor([tokens]), logits_to_keep=1).logits
            seconds.append(time.perf_counter() - start)
        timings.append({"seconds": seconds, "topToken": int(logits.argmax())})
print(json.dumps(timings))
