"""Models with the real ones' interfaces, a few thousand random weights, and no knowledge. They test the machinery."""

import re
from pathlib import Path

import torch

STORED = Path(__file__).parents[1] / "stored" / "vla-1"
"""What `save_models` made, and a clone on them. It is never edited: a new format adds a folder beside it."""
MODELS = {"model": str(STORED / "eye"), "text_model": str(STORED / "ear"), "size": 42, "hidden": 16}
SETTINGS = {
    "cloning": {"batch": 16, "updates": 5, "every": 6, "held_out": 0.25},
    "tuning": {"worlds": 4, "group": 2, "epochs": 1, "branches": 2, "critic_warm_up": 1},
}


def save_models(folder, seed=0):
    """Returns the settings under `vla` that name them."""
    import tokenizers
    import transformers

    from handrail.tasks import arm_instruct, car_instruct

    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.Dinov2Model(transformers.Dinov2Config(image_size=56, mlp_ratio=1, **sizes)).save_pretrained(
        folder / "eye"
    )
    scaling = (
        '{"image_processor_type": "BitImageProcessor", "image_mean": [0.5, 0.4, 0.3], "image_std": [0.2, 0.2, 0.3]}'
    )
    (folder / "eye" / "preprocessor_config.json").write_text(scaling)

    words = sorted(set(re.findall("[a-z]+", str([arm_instruct.PHRASES, car_instruct.PHRASES]))))
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: at for at, w in enumerate(["?", *words])}, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder / "ear")
    config = transformers.BertConfig(
        vocab_size=1 + len(words), intermediate_size=16, max_position_embeddings=64, **sizes
    )
    transformers.BertModel(config, add_pooling_layer=False).save_pretrained(folder / "ear")
    return MODELS | {"model": str(folder / "eye"), "text_model": str(folder / "ear")}
