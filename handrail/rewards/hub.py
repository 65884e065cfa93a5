"""Loading through transformers, by hub name or folder. Only safetensors are loaded, and no code of a model's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from handrail.formats.errors import UserError

MISSING = "pretrained models need transformers: in Handrail's folder, pip install '.[vlm]'"


def library() -> Any:
    try:
        import transformers
    except ModuleNotFoundError:
        raise UserError(MISSING) from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def load(kind: str, name: str, **options: Any) -> Any:
    """`kind` is one of the library's classes, such as `AutoConfig`."""
    loader = getattr(library(), kind)
    with loading(name):
        return loader.from_pretrained(name, trust_remote_code=False, **options)


def load_model(kind: str, name: str, config: Any, **options: Any) -> Any:
    """Frozen, in float32."""
    options |= {"config": config, "dtype": torch.float32, "use_safetensors": True, "output_loading_info": True}
    model, report = load(kind, name, **options)
    # transformers would fill them with random numbers. Nothing here depends on a pooler of that name.
    if missing := sorted(weight for weight in report["missing_keys"] if not weight.startswith("pooler.")):
        raise UserError(f"the model {name} lacks {len(missing)} of its weights, such as {missing[0]}")
    return model.eval().requires_grad_(False)


@contextmanager
def loading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub, the files and the optional libraries each fail in ways of their own.
        cause = " ".join(str(error).split())[:300]
        raise UserError(f"the model {name} cannot be loaded, from a folder or the hub: {cause}") from None
