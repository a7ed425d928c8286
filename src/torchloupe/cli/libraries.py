"""Building timm and Hugging Face models by name, with the inputs that their configs call for."""

import difflib
import importlib
import inspect
import json
from pathlib import Path
from typing import Any

import torch
from torch import nn

from torchloupe.cli.importing import users_code
from torchloupe.cli.typed_values import ConstructorArguments, InputSpec
from torchloupe.errors import LoupeError

# Random weights larger than this are not worth allocating just to learn the shapes.
MAX_RANDOM_WEIGHT_BYTES = 2 * 2**30
_TOKENS = 16
_AUDIO_SAMPLES = 16_000

Built = tuple[nn.Module, list[InputSpec]]


def build_timm(name: str, arguments: ConstructorArguments) -> Built:
    timm = _require("timm")
    _keywords_only(arguments, "timm")
    name = name.removeprefix("timm/")
    if not timm.is_model(name):
        close = difflib.get_close_matches(name, timm.list_models())
        hint = f"Did you mean {' or '.join(close)}?" if close else "See timm.list_models()."
        raise LoupeError(f"timm has no model named {name!r}. {hint}")
    with users_code(f"Building timm:{name}"):
        model = timm.create_model(name, **arguments.kwargs)
    channels, *size = model.pretrained_cfg.get("input_size", (3, 224, 224))
    size = _pair(arguments.kwargs.get("img_size", size))
    return model, [InputSpec(None, (1, arguments.kwargs.get("in_chans", channels), *size), None)]


def build_hugging_face(name: str, arguments: ConstructorArguments, *, may_stay_meta: bool) -> Built:
    transformers = _require("transformers")
    _keywords_only(arguments, "hf")
    config = _read_config(transformers, name, arguments.kwargs)
    classes = [getattr(transformers, found, None) for found in config.architectures or ()]
    model_class = next(filter(None, classes), None)

    def build() -> nn.Module:
        model: nn.Module = (
            model_class._from_config(config)
            if model_class is not None
            else transformers.AutoModel.from_config(config, trust_remote_code=False)
        )
        return model

    with users_code(f"Building hf:{name}"):
        with torch.device("meta"):
            model = build()
        size = sum(parameter.nbytes for parameter in model.parameters())
        if not may_stay_meta or size <= MAX_RANDOM_WEIGHT_BYTES:
            model = build()
    return model, _default_inputs(model, config)


def _read_config(transformers: Any, name: str, changes: dict[str, Any]) -> Any:
    path = Path(name).expanduser()
    if path.is_dir() and not (path / "config.json").is_file():
        raise LoupeError(f"The folder {name} has no config.json. Give the model's own folder.")
    if not name or (not path.exists() and name.startswith((".", "/", "~"))):
        raise LoupeError(
            f"There is no folder {name!r}. Give a folder with a config.json, or a repo."
        )
    try:
        if path.exists():
            settings = _read_json(path / "config.json" if path.is_dir() else path)
        else:
            settings = transformers.PretrainedConfig.get_config_dict(name)[0]
    except OSError as error:
        reason = str(error).strip().splitlines()[0]
        raise LoupeError(
            f"Cannot get the config of {name!r}. Check its name and the network, or give a local "
            f"folder. {reason}"
        ) from error
    kind = settings.get("model_type")
    if not isinstance(kind, str) or kind not in transformers.CONFIG_MAPPING:
        if "auto_map" in settings:
            raise LoupeError(
                f"{name} needs code from its repository, which torchloupe never runs. If you trust "
                "it, build the model in a function of your own and give that as file.py:name."
            )
        raise LoupeError(
            f"transformers {transformers.__version__} does not know the model_type {kind!r} of "
            f"{name}. Check its config.json, or upgrade transformers."
        )
    with users_code(f"Reading the config of {name}"):
        config_class = transformers.CONFIG_MAPPING[kind]
        plain = config_class.from_dict(dict(settings))
        for key in changes:
            if key != "attn_implementation" and not hasattr(plain, key):
                close = difflib.get_close_matches(key, plain.to_dict())
                hint = f" Did you mean {' or '.join(close)}?" if close else ""
                raise LoupeError(f"The config of {name} has no setting {key!r}.{hint}")
        # Changes go in before the config derives its other settings from them.
        renamed = {
            config_class.attribute_map.get(key, key): value for key, value in changes.items()
        }
        if "num_hidden_layers" in changes and isinstance(settings.get("layer_types"), list):
            renamed.setdefault(
                "layer_types", settings["layer_types"][: changes["num_hidden_layers"]]
            )
        attention = {key: renamed.pop(key) for key in ("attn_implementation",) if key in renamed}
        return config_class.from_dict(settings | renamed, **attention)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        # From bytes, so that a BOM or UTF-16 is no trouble.
        settings = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise LoupeError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(settings, dict):
        raise LoupeError(f"{path} holds a {type(settings).__name__}, not a model's settings.")
    return settings


def _default_inputs(model: nn.Module, config: Any) -> list[InputSpec]:
    accepted = inspect.signature(model.forward).parameters
    main = getattr(model, "main_input_name", "input_ids")
    names = [main] if isinstance(main, str) else list(main)
    if hasattr(config, "logit_scale_init_value") or hasattr(model, "logit_scale"):
        names = [name for name in ("input_ids", "pixel_values") if name in accepted]  # two towers
    is_seq2seq = getattr(config, "is_encoder_decoder", False) and hasattr(model, "get_decoder")
    if is_seq2seq and "decoder_input_ids" in accepted:
        names.append("decoder_input_ids")
    specs = [_default_input(name, config) for name in names if name in accepted]
    return [spec for spec in specs if spec is not None] if all(specs) else []


def _default_input(name: str, config: Any) -> InputSpec | None:
    if name.endswith("input_ids"):
        longest = getattr(config.get_text_config(), "max_position_embeddings", None) or _TOKENS
        return InputSpec(name, (1, min(_TOKENS, longest) if longest > 0 else _TOKENS), "int64")
    if name == "pixel_values":
        vision = (
            getattr(config, "vision_config", None) or getattr(config, "encoder", None) or config
        )
        frames = (vision.num_frames,) if hasattr(vision, "num_frames") else ()
        size = _pair(getattr(vision, "image_size", None) or 224)
        return InputSpec(name, (1, *frames, getattr(vision, "num_channels", 3), *size), None)
    if name == "input_features" and hasattr(config, "max_source_positions"):
        if hasattr(config, "num_mel_bins"):
            return InputSpec(name, (1, config.num_mel_bins, 2 * config.max_source_positions), None)
    elif name == "input_values":
        is_spectrogram = hasattr(config, "num_mel_bins") and hasattr(config, "max_length")
        shape = (config.max_length, config.num_mel_bins) if is_spectrogram else (_AUDIO_SAMPLES,)
        return InputSpec(name, (1, *shape), None)
    return None


def _pair(size: Any) -> list[int]:
    return [size, size] if isinstance(size, int) else list(size)


def _keywords_only(arguments: ConstructorArguments, kind: str) -> None:
    if arguments.args:
        raise LoupeError(f"A {kind}: model takes only named arguments. Write --arg NAME=VALUE.")


def _require(package: str) -> Any:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise LoupeError(
            f"This model needs {package} ({error}). Run: pip install {package}"
        ) from None
