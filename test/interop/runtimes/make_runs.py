"""Usage: make_runs.py onnx|modules MODEL FOLDER. Writes ONNX exports of a Llama, or runs of it as a plain PyTorch module."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
import transformers

sys.path.insert(0, str(Path(__file__).parents[3] / "resources"))
from faultline_trace import Recorder


class WithCache(torch.nn.Module):  # type: ignore[misc]
    """The inputs and outputs that Optimum gives a decoder."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.model, self.lm_head = source.model, source.lm_head

    def forward(self, input_ids: Any, position_ids: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        is_ahead = torch.arange(past[0].shape[2] + input_ids.shape[1]) > position_ids[:, None, :, None]
        hidden = self.model(input_ids, is_ahead * -1e9, position_ids, cache)[0]
        return self.lm_head(hidden), *(part for layer in cache.layers for part in (layer.keys, layer.values))


def export(source: Any, model: Path, folder: Path) -> None:
    import onnx
    from onnxruntime.quantization import quantize_dynamic, quantize_static

    config = source.config
    parts = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]
    pasts = [f"past_key_values.{part}" for part in parts]
    empty = [torch.zeros(1, config.num_key_value_heads, 2, config.head_dim) for _ in parts]
    torch.onnx.export(
        WithCache(source),
        (torch.tensor([[5, 6, 7]]), torch.tensor([[2, 3, 4]]), *empty),
        folder / "correct.onnx",
        input_names=["input_ids", "position_ids", *pasts],
        output_names=["logits", *(f"present.{part}" for part in parts)],
        dynamic_axes={"input_ids": {1: "new"}, "position_ids": {1: "new"}, **{name: {2: "past"} for name in pasts}},
        dynamo=False,
    )
    for name in ("config.json", "tokenizer.json"):
        shutil.copy(model / name, folder)

    wrong = onnx.load(folder / "correct.onnx")
    softmax = next(node for node in wrong.graph.node if node.op_type == "Softmax" and "layers.1/" in node.name)
    softmax.attribute[0].i = -2
    onnx.save(wrong, folder / "softmax.onnx", save_as_external_data=True, location="softmax.onnx_data")

    quantize_dynamic(folder / "correct.onnx", folder / "dynamic.onnx")
    feed = {
        "input_ids": torch.tensor([[5, 6, 7]]),
        "position_ids": torch.tensor([[2, 3, 4]]),
        **dict(zip(pasts, empty)),
    }
    feeds = iter([{name: value.numpy() for name, value in feed.items()}])
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantize_static(folder / "correct.onnx", folder / "static.onnx", reader, op_types_to_quantize=["MatMul"])

    merged = onnx.load(folder / "correct.onnx")
    outputs = [output.name for output in merged.graph.output]
    branch = onnx.helper.make_graph(merged.graph.node, "branch", [], merged.graph.output)
    switch = onnx.helper.make_node("If", ["use_cache_branch"], outputs, then_branch=branch, else_branch=branch)
    del merged.graph.node[:]
    merged.graph.node.append(switch)
    merged.graph.input.append(onnx.helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1]))
    onnx.save(merged, folder / "merged.onnx")


class Block(torch.nn.Module):  # type: ignore[misc]
    """A port with names of its own."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.first, self.mix = layer.input_layernorm, layer.self_attn
        self.second, self.think = layer.post_attention_layernorm, layer.mlp

    def forward(self, stream: Any, turns: Any, mask: Any) -> Any:
        stream = stream + self.mix(self.first(stream), turns, mask)[0]
        return stream + self.think(self.second(stream))


class Port(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, source: Any) -> None:
        super().__init__()
        self.table, self.turns = source.model.embed_tokens, source.model.rotary_emb
        self.stack = torch.nn.ModuleList(Block(layer) for layer in source.model.layers)
        self.last, self.head = source.model.norm, source.lm_head

    def forward(self, ids: Any) -> Any:
        stream, count = self.table(ids), ids.shape[1]
        turns = self.turns(stream, torch.arange(count)[None])
        for block in self.stack:
            stream = block(stream, turns, torch.full((count, count), -1e9).triu(1))
        return self.head(self.last(stream)[:, -1]), None


def run_port(source: Any, model: Path, folder: Path) -> None:
    prompt = "Ada has a green owl. On day 12 they met"
    for name in ("correct", "gelu"):
        port, ids = (
            Port(source),
            transformers.AutoTokenizer.from_pretrained(model)(prompt, return_tensors="pt").input_ids,
        )
        with torch.no_grad(), Recorder(port) as recorder:
            for _ in range(3):
                ids = torch.cat([ids, port(ids)[0].argmax(-1, keepdim=True)], 1)
        recorder.save(folder / f"{name}.safetensors", prompt=prompt)
        source.model.layers[1].mlp.act_fn = torch.nn.GELU()


if __name__ == "__main__":
    job, path, out = sys.argv[1:]
    loaded = transformers.AutoModelForCausalLM.from_pretrained(path, dtype=torch.float32, attn_implementation="eager")
    {"onnx": export, "modules": run_port}[job](loaded.eval(), Path(path), Path(out))
