"""From a sentence to the tokens that a policy file reads, with the tokenizer that travels in it."""

from collections.abc import Sequence

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError

MOST_TOKENS, MOST_CHARACTERS = 64, 1000
PADDING = -1


class Tokenizer:
    """`description` is the JSON of a tokenizer of Hugging Face's `tokenizers`."""

    def __init__(self, description: str) -> None:
        try:
            import tokenizers
        except ModuleNotFoundError:
            raise UserError("a policy that reads sentences needs: pip install tokenizers pillow") from None
        try:
            self._own = tokenizers.Tokenizer.from_str(description)
        except Exception as error:  # The library raises no narrower class.
            raise UserError(f"its tokenizer is damaged ({str(error)[:200]})") from None
        self._own.no_padding()
        self._own.no_truncation()
        self.description = description

    def __call__(self, sentences: Sequence[str]) -> Array:
        """(sentences, longest) int64, with `PADDING` after each one's end."""
        rows = [self._encode(sentence) for sentence in sentences]
        longest = max(map(len, rows))
        return np.array([row + [PADDING] * (longest - len(row)) for row in rows], np.int64)

    def _encode(self, sentence: str) -> list[int]:
        """A sentence that is cut short could mean its opposite, so a long one is refused."""
        text = " ".join(sentence.encode(errors="replace").decode().split())
        if not text:
            raise UserError("the instruction is empty")
        if len(text) > MOST_CHARACTERS or len(tokens := self._own.encode(text).ids) > MOST_TOKENS:
            raise UserError(f"the instruction {text[:40]!r}... is past the limit of {MOST_TOKENS} tokens")
        return list(tokens)
