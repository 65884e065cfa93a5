"""Choosing where torch computes."""

import torch

from handrail.formats.errors import UserError


def choose_device(name: str, option: str = "--device") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    valid = ["cpu", *["cuda"] * torch.cuda.is_available(), *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    if name not in valid:
        raise UserError(f"{option} {name} is not available here. Valid: auto, {', '.join(valid)}")
    return torch.device("cuda:0" if name == "cuda" else name)
