"""What Transformers gives, for the tests beside this file. Usage: python record.py JOB_FILE

The job is JSON: `random` makes models, `traces` and `generations` record them, and `tokenizers` writes token IDs,
decoded texts and a rendered chat. Each is a list of the arguments of a function below.
"""

# mypy: disable-error-code="import-not-found, import-untyped, no-untyped-call"

import json
import sys
from pathlib import Path
from typing import Any

import torch
import transformers

sys.path.insert(0, str(Path(__file__).parents[3] / "resources"))
sys.dont_write_bytecode = True

import faultline_trace

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": " é "}, {"role": "user", "content": "a\nb"}]


def make_random(folder: str, config: dict[str, Any], dtype: str) -> None:
    torch.manual_seed(0)
    kind = transformers.AutoModelForImageTextToText if "vision_config" in config else transformers.AutoModelForCausalLM
    model = kind.from_config(transformers.AutoConfig.for_model(**config))
    # Biases start at zero and norms at one, which would hide a wrong name.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    model.to(faultline_trace.DTYPES[dtype]).save_pretrained(folder, max_shard_size="60KB")


def record_trace(model: str, prompt: str, out: str) -> None:
    network, tokenizer = faultline_trace.load(model)
    faultline_trace.capture(network, tokenizer, out, prompt=prompt, continuation=[5, 300, 17])


def record_generation(model: str, prompt: str, out: str) -> None:
    network, tokenizer = faultline_trace.load(model)
    with faultline_trace.Recorder(network) as recorder:
        network.generate(**tokenizer(prompt, return_tensors="pt"), max_new_tokens=4, do_sample=False)
    recorder.save(out, prompt=prompt)


def record_tokens(model: str, texts: list[str], out: str) -> None:
    # Transformers 5 rebuilds a named tokenizer class from the vocabulary alone. This class runs tokenizer.json.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(model)
    ids = [tokenizer(text).input_ids for text in texts]
    result = {
        "ids": ids,
        "split": [tokenizer(text, split_special_tokens=True).input_ids for text in texts],
        "decoded": [tokenizer.decode(tokens, clean_up_tokenization_spaces=False) for tokens in ids],
        "chat": tokenizer.chat_template
        and tokenizer.apply_chat_template(CHAT, tokenize=False, add_generation_prompt=True),
    }
    Path(out).write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_bytes())
    for item in job.get("random", []):
        make_random(**item)
    for item in job.get("traces", []):
        record_trace(**item)
    for item in job.get("generations", []):
        record_generation(**item)
    for item in job.get("tokenizers", []):
        record_tokens(**item)
