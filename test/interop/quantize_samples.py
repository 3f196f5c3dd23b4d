"""Quantizes Gaussian weights with llama-quantize, and decodes them with the gguf package.

    quantize_samples.py LLAMA_QUANTIZE OUT.safetensors ROWS

The output holds `source`, and `TYPE.packed` and `TYPE.values` for each type. A row is 256 values.
test/fixtures/quantized-samples.safetensors was made with 4 rows, and a gguf package later than 0.17.1 for MXFP4.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

COLUMNS = 256
TENSOR = "blk.0.ffn_up.weight"
TYPES = [
    *["F16", "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0"],
    *["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS"],
]


def write_model(path: Path, weights: NDArray[np.float32]) -> None:
    """The least that llama-quantize takes for a model."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(16)
    writer.add_embedding_length(COLUMNS)
    writer.add_feed_forward_length(len(weights))
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tensor(TENSOR, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main(llama_quantize: str, out: str, rows: str) -> None:
    source = np.random.default_rng(0).normal(0, 0.02, (int(rows), COLUMNS)).astype(np.float32)
    samples: dict[str, NDArray[Any]] = {"source": source}
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "F32.gguf")
        write_model(model, source)
        for name in TYPES:
            quantized = Path(folder, f"{name}.gguf")
            subprocess.run([llama_quantize, "--pure", model, quantized, name], check=True, capture_output=True)
            (tensor,) = gguf.GGUFReader(quantized).tensors
            if tensor.tensor_type.name != name:
                sys.exit(f"llama-quantize wrote {tensor.tensor_type.name} for {name}")
            samples[f"{name}.packed"] = np.array(tensor.data).view(np.uint8)
            samples[f"{name}.values"] = np.array(gguf.dequantize(tensor.data, tensor.tensor_type), np.float32)
    # llama-quantize gives MXFP4 only to experts, so the package's own quantizer makes it.
    if mxfp4 := getattr(gguf.GGMLQuantizationType, "MXFP4", None):
        samples["MXFP4.packed"] = gguf.quantize(source, mxfp4)
        samples["MXFP4.values"] = np.array(gguf.dequantize(samples["MXFP4.packed"], mxfp4), np.float32)
    save_file(samples, out)


if __name__ == "__main__":
    main(*sys.argv[1:])
