"""A page of findings as bytes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from holdtrue.core import Finding, Page
from holdtrue.tables import Text, Words


def written(page: Page, words_of: Callable[[Finding], Words]) -> Any:
    """Return the texts of its findings, in order and in UTF-8, as a view of memory."""
    texts, ranks, singles = [], [], dict[int, str]()
    for part, own in page.parts:
        if isinstance(words := words_of(part), str):
            singles |= dict.fromkeys(own, words)
        else:
            texts.append(words.whole())
            ranks.append(own)
    if len(texts) == 1 and not singles:
        return texts[0].used_bytes().data
    together = pa.concat_arrays([text.to_arrow() for text in (*texts, Text.of(list(singles.values())))])
    return Text.from_arrow(together).take(np.concatenate([*ranks, list(singles)]).argsort()).used_bytes().data
