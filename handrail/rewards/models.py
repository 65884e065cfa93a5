"""What pretrained models make of pictures, which are (height, width, 3), RGB, in uint8."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.rewards import hub
from handrail.rewards.cache import Cache

QUESTION = "Does this describe the picture: {}? Answer yes or no."
BATCH = 16
NO_PATCHES = "the model {} gives no embeddings of a picture's patches. Take one like DINOv2 or SigLIP"


class Pretrained:
    """The weights are loaded when the first answer is not in the cache."""

    def __init__(self, name: str, device: torch.device, cache: Cache, layers: int | None = None) -> None:
        """With `layers`, its tower for pictures is cut off after so many."""
        transformers, self._name, self._device, self._cache = hub.library(), name, device, cache
        self._config = hub.load("AutoConfig", name)
        with hub.loading(name):
            # For a hub name, this is a folder named after the revision.
            folder = Path(transformers.utils.cached_file(name, transformers.CONFIG_NAME) or name).parent
        tower = getattr(self._config, "vision_config", self._config)
        if layers and layers < getattr(tower, "num_hidden_layers", 0):
            tower.num_hidden_layers = layers
        files = sorted(Path(name).iterdir()) if Path(name).is_dir() else []
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
        self._identity = f"{name} {folder.name} {layers} {stamps}"
        self._is_judge = type(self._config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

    def agreement(self, pictures: Sequence[Array], sentences: Sequence[str]) -> Array:
        """(pictures, sentences): the cosine of their embeddings, or a judge's log-odds of yes against no."""
        if self._is_judge:
            questions = [QUESTION.format(sentence.rstrip(".")) for sentence in sentences]
            return np.concatenate([self._each(f"judge {each}", pictures, self._judge, each) for each in questions], -1)
        texts = [sentence.encode(errors="replace") for sentence in sentences]
        meanings = self._cache.answers(f"{self._identity} text", texts, lambda at: self._read([texts[i] for i in at]))
        return self._each("picture", pictures, self._see) @ meanings.T

    def features(self, pictures: Sequence[Array], size: int, grid: int) -> Array:
        """(pictures, numbers) for a head: at `size` pixels each way, the mean patch of each part of a `grid`."""
        return self._each(f"features {size} {grid}", pictures, self._survey, size, grid)

    def _each(self, topic: str, pictures: Sequence[Array], work: Callable[..., Tensor], *more: object) -> Array:
        @torch.inference_mode()
        def answer(places: list[int]) -> Array:
            batches = [[pictures[at] for at in places[first : first + BATCH]] for first in range(0, len(places), BATCH)]
            return torch.cat([work(batch, *more) for batch in batches]).cpu().numpy()

        contents = [str(picture.shape).encode() + picture.tobytes() for picture in pictures]
        return self._cache.answers(f"{self._identity} {topic}", contents, answer)

    @torch.inference_mode()
    def _read(self, texts: Sequence[bytes]) -> Array:
        if not hasattr(self._model, "get_text_features"):
            raise UserError(f"the model {self._name} reads no text. Language goals need one like SigLIP or SmolVLM")
        # SigLIP reads its answer from the last place, and was trained with every sentence padded to the full length.
        length = self._config.text_config.max_position_embeddings
        words = [text.decode() for text in texts]
        tokens = self._processor(
            text=words, padding="max_length", truncation=True, max_length=length, return_tensors="pt"
        )
        return _unit(self._model.get_text_features(**tokens.to(self._device))).cpu().numpy()

    def _see(self, pictures: list[Array]) -> Tensor:
        pixels = self._processor(images=pictures, return_tensors="pt").to(self._device)
        return _unit(self._model.get_image_features(**pixels))

    def _judge(self, pictures: list[Array], question: str) -> Tensor:
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
        prompt = self._processor.apply_chat_template(chat, add_generation_prompt=True)
        yes, no = (self._first_tokens(word) for word in ("yes", "no"))
        rows = []
        for picture in pictures:
            # By default SmolVLM would cut one picture into 17 tiles.
            inputs = self._processor(text=prompt, images=[picture], do_image_splitting=False, return_tensors="pt")
            logits = self._model(**inputs.to(self._device)).logits[0, -1]
            rows.append(logits[yes].logsumexp(0) - logits[no].logsumexp(0))
        return torch.stack(rows)[:, None]

    def _first_tokens(self, word: str) -> list[int]:
        spellings = [space + each for space in ("", " ") for each in (word, word.title())]
        return sorted({self._processor.tokenizer.encode(each, add_special_tokens=False)[0] for each in spellings})

    def _survey(self, pictures: list[Array], size: int, grid: int) -> Tensor:
        """The model's own processor would crop the edges off."""
        scaling, eye = getattr(self._processor, "image_processor", self._processor), self._model
        if self._is_judge or not hasattr(scaling, "image_mean"):
            raise UserError(NO_PATCHES.format(self._name))
        mean, spread = (
            torch.tensor(each, device=self._device)[:, None, None] for each in (scaling.image_mean, scaling.image_std)
        )
        each = [torch.tensor(picture, device=self._device).permute(2, 0, 1)[None] / 255 for picture in pictures]
        pixels = torch.cat(
            [nn.functional.interpolate(one, (size, size), mode="bilinear", antialias=True) for one in each]
        )
        tokens = getattr(eye, "vision_model", eye)(
            (pixels - mean) / spread, interpolate_pos_encoding=True
        ).last_hidden_state
        if tokens.ndim != 3:
            raise UserError(NO_PATCHES.format(self._name))
        side = math.isqrt(tokens.shape[1])
        patches = tokens[:, -side * side :].mT.unflatten(-1, (side, side))
        return torch.cat([tokens[:, 0], nn.functional.adaptive_avg_pool2d(patches, min(grid, side)).flatten(1)], -1)

    @cached_property
    def _model(self) -> Any:
        kind = "AutoModelForImageTextToText" if self._is_judge else "AutoModel"
        return hub.load_model(kind, self._name, self._config).to(self._device)

    @cached_property
    def _processor(self) -> Any:
        return hub.load("AutoProcessor", self._name)


def _unit(output: Any) -> Tensor:
    return nn.functional.normalize(output if isinstance(output, Tensor) else output.pooler_output, dim=-1)
