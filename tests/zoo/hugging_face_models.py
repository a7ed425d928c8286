"""Hugging Face architectures, from their default configs made small."""

import inspect

import torch
import transformers as hf

from zoo.case import Case

_VOCABULARY, _TOKENS = 128, 8
_DECODERS = """gpt2 gpt_neo gpt_neox gptj opt bloom falcon llama mistral qwen2 qwen3 gemma gemma2
    gemma3_text phi phi3 olmo2 starcoder2 cohere stablelm mpt xglm gpt_bigcode granite"""
_EXPERTS = "mixtral qwen2_moe qwen3_moe olmoe deepseek_v3 gpt_oss phimoe granitemoe"
_STATE_SPACE = "mamba mamba2 falcon_mamba jamba rwkv recurrent_gemma qwen3_next lfm2"
_ENCODERS = """bert roberta distilbert albert electra deberta deberta-v2 mpnet modernbert mobilebert
    longformer big_bird convbert fnet roformer esm"""
_TRANSLATORS = "t5 mt5 bart mbart marian pegasus m2m_100 longt5 switch_transformers"
_CLASSIFIERS = """vit beit swin swinv2 convnext resnet regnet dinov2 mobilenet_v2 segformer
    poolformer focalnet"""
_SPEECH = "wav2vec2 hubert wavlm wav2vec2-conformer"
_GENERATING = "gpt2 llama mixtral mamba t5 bart whisper"

_SMALL = {
    "hidden_size d_model n_embd embed_dim dim embedding_size word_embed_proj_dim": 32,
    "attention_hidden_size lru_width projection_dim": 32,
    "intermediate_size d_ff ffn_dim encoder_ffn_dim decoder_ffn_dim hidden_dim": 48,
    "moe_intermediate_size shared_expert_intermediate_size": 16,
    "num_hidden_layers num_layers n_layer n_layers num_decoder_layers": 4,
    "encoder_layers decoder_layers": 2,
    "num_attention_heads num_heads n_head n_heads num_key_value_heads": 4,
    "encoder_attention_heads decoder_attention_heads": 4,
    "head_dim d_kv rotary_dim": 8,
    "num_experts num_local_experts n_routed_experts": 4,
    "num_experts_per_tok": 2,
    "vocab_size decoder_vocab_size": _VOCABULARY,
    "pad_token_id decoder_start_token_id bos_token_id": 1,
    "eos_token_id": 2,
    "image_size": 64,
}
_SMALL = {key: value for keys, value in _SMALL.items() for key in keys.split()}
_STAGES = {"depths": [1, 1, 2, 1], "num_heads": [2] * 4, "window_size": 2}
_START = {"decoder_start_token_id": 1}
_SPECIAL = {
    "gpt_neo": {"attention_types": [[["global", "local"], 2]]},
    "deepseek_v3": {"n_group": 2, "topk_group": 1, "first_k_dense_replace": 1, "head_dim": 64},
    "mamba2": {"num_heads": 8, "n_groups": 2, "chunk_size": 4, "state_size": 8},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    "longformer": {"attention_window": 4},
    "t5": _START,
    "longt5": _START,
    "switch_transformers": _START | {"num_sparse_encoder_layers": 2},
    "dpt": {"backbone_out_indices": [0, 1, 2, 3], "neck_hidden_sizes": [8, 16, 32, 32]},
    "swin": _STAGES,
    "swinv2": _STAGES,
    "whisper": {"max_source_positions": 16, "begin_suppress_tokens": None},
    "audio-spectrogram-transformer": {"max_length": 32},
    "videomae": {"num_frames": 4},
    "detr": {"num_queries": 5},
}


def tokens():
    ids = torch.randint(3, _VOCABULARY, (2, _TOKENS))
    return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def token_labels():
    return {"labels": tokens()["input_ids"]}


def decoder_tokens():
    return {"decoder_input_ids": tokens()["input_ids"]}


def class_labels():
    return {"labels": torch.randint(2, (2,))}


def tensor(name, *shape):
    return lambda: {name: torch.randn(2, *shape)}


def fixed(**keywords):
    return lambda: keywords


def joined(*parts):
    return lambda: {key: value for part in parts for key, value in part().items()}


_PIXELS = tensor("pixel_values", 3, 64, 64)
_MELS = tensor("input_features", 80, 32)
# The model types, their auto class, their inputs, and what inference and training each add.
_TASKS = [
    (f"{_DECODERS} {_EXPERTS} {_STATE_SPACE}", "ForCausalLM", tokens, dict, token_labels),
    (_ENCODERS, "ForMaskedLM", tokens, dict, token_labels),
    (_TRANSLATORS, "ForSeq2SeqLM", tokens, decoder_tokens, token_labels),
    (_CLASSIFIERS, "ForImageClassification", _PIXELS, dict, class_labels),
    ("detr yolos", "ForObjectDetection", _PIXELS, dict, dict),
    ("dpt", "ForDepthEstimation", _PIXELS, dict, dict),
    ("vit_mae", "ForPreTraining", _PIXELS, dict, dict),
    (
        "videomae",
        "ForVideoClassification",
        tensor("pixel_values", 4, 3, 64, 64),
        dict,
        class_labels,
    ),
    ("clip siglip", "", joined(tokens, _PIXELS), dict, fixed(return_loss=True)),
    (_SPEECH, "ForCTC", tensor("input_values", 8000), dict, token_labels),
    ("whisper", "ForSpeechSeq2Seq", _MELS, decoder_tokens, token_labels),
    (
        "audio-spectrogram-transformer",
        "ForAudioClassification",
        tensor("input_values", 32, 128),
        dict,
        class_labels,
    ),
    ("encodec", "", tensor("input_values", 1, 2400), dict, dict),
]
_TASK_OF = {kind: task for kinds, *task in _TASKS for kind in kinds.split()}
NAMES = [*_TASK_OF, *(f"{kind}.generate" for kind in _GENERATING.split())]


def build(name):
    hf.logging.set_verbosity_error()
    kind, _, method = name.partition(".")
    head, inputs, inferring, training = _TASK_OF[kind]
    config = small_config(hf.CONFIG_MAPPING[kind], _SPECIAL.get(kind, {}))
    model = getattr(hf, f"AutoModel{head}").from_config(config)
    if method:
        length = fixed(max_new_tokens=12, min_new_tokens=12)
        return Case(model, joined(inputs, length), method=method, trains=False)
    return Case(model, joined(inputs, inferring), joined(inputs, training))


def small_config(config_class, special):
    default, accepted = config_class(), inspect.signature(config_class).parameters
    settings = {
        key: value
        for key, value in _SMALL.items()
        if key in accepted and not isinstance(getattr(default, key, None), list | tuple)
    }
    for tower in {"text_config", "vision_config"} & set(accepted):
        settings[tower] = small_config(type(getattr(default, tower)), {}).to_dict()
    return config_class(**settings | special)
