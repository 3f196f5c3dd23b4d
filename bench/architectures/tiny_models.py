"""A tiny random model of any causal LM type, from its default config."""

import contextlib
from typing import Any

import torch
import transformers

LAYERS = 4
MOST_WEIGHTS = 20_000_000
# By value: the keys that take it, where a config has them.
SIZES = {
    512: "vocab_size vocab_size_per_layer_input",
    128: "hidden_size d_model embedding_size word_embed_proj_dim lru_width attention_hidden_size emb_dim embedding_dim",
    192: "intermediate_size ffn_dim decoder_ffn_dim encoder_ffn_dim intermediate_size_mlp ffn_hidden_size dff "
    "dim_ff dense_intermediate_size",
    LAYERS: "num_hidden_layers decoder_layers encoder_layers num_attention_heads decoder_attention_heads "
    "encoder_attention_heads linear_num_value_heads",
    2: "num_key_value_heads num_experts_per_tok moe_k moe_topk n_group linear_num_key_heads",
    1: "topk_group n_groups mamba_n_groups first_k_dense_replace num_dense_layers",
    8: "num_experts num_local_experts n_routed_experts moe_num_experts mamba_n_heads mamba_num_heads "
    "mamba_chunk_size chunk_size",
    12: "sliding_window",
    16: "qk_rope_head_dim rotary_dim mamba_d_state ssm_state_size state_size",
    32: "head_dim dim_head kv_channels kv_lora_rank qk_nope_head_dim v_head_dim linear_key_head_dim "
    "linear_value_head_dim mamba_d_head mamba_head_dim hidden_size_per_layer_input global_head_dim",
    64: "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size q_lora_rank "
    "moe_shared_expert_intermediate_size expert_ffn_hidden_size",
    256: "mamba_d_ssm",
}
# What the defaults of these leave unset, or set for a deeper model.
OWN: dict[str, dict[str, Any]] = {
    "bamba": {"attn_layer_indices": [2]},
    "gemma3n_text": {"num_kv_shared_layers": 0, "activation_sparsity_pattern": [0.0] * LAYERS},
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "granitemoehybrid": {"layer_types": ["mamba", "attention"] * 2},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 2},
    "mamba2": {"num_heads": 8},
}


def _shrunk(default: Any) -> Any:
    kind = type(default)
    wanted = {key: size for size, keys in SIZES.items() for key in keys.split() if hasattr(default, key)}
    values: dict[str, Any] = {kind.attribute_map.get(key, key): size for key, size in wanted.items()}
    values = {key: size for key, size in values.items() if not isinstance(getattr(kind, key, None), property)}
    if "kv_lora_rank" in values:
        values = {key: size for key, size in values.items() if key != "head_dim"} | {"num_key_value_heads": 4}
    for key in ("pad_token_id", "bos_token_id", "eos_token_id"):
        if getattr(default, key, None) is not None:
            values[key] = 0
    if hasattr(default, "is_decoder"):
        values["is_decoder"] = True
    for key in kind.sub_configs:
        if isinstance(part := getattr(default, key, None), transformers.PreTrainedConfig):
            with contextlib.suppress(Exception):
                values[key] = _shrunk(part)
    return kind(**values | OWN.get(default.model_type, {}))


def tiny_model(model_type: str) -> Any:
    """Its matrices keep the size of what they multiply, and no vector is even."""
    config = _shrunk(transformers.AutoConfig.for_model(model_type))
    with torch.device("meta"):
        count = transformers.AutoModelForCausalLM.from_config(config).num_parameters()
    if count > MOST_WEIGHTS:
        raise ValueError(f"it still has {count} weights")
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    for name, weight in model.named_parameters():
        is_matrix = weight.squeeze().ndim > 1 and "A_log" not in name
        spread = weight.shape[-1] ** -0.5 if is_matrix else 0.15
        weight.copy_(spread * torch.randn_like(weight) + (0 if is_matrix else weight))
    return model.to(torch.bfloat16)
