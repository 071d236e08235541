"""A split by key. Each task reads a stretch of the files and deals its records out, so that each is parsed once."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from numbers import Number
from typing import Any, TypeAlias

import cloudpickle
import numpy as np

from holdtrue.core import Workers, replace
from holdtrue.rules.cluster.survey import Surveyed
from holdtrue.tables import MICROSECOND, NUMERIC, Array, Batch, Column, Kind, to_micros

Parcel: TypeAlias = dict[str, list[bytes]]  # by source, the batches that one task has for one share


@dataclass(frozen=True)
class Deal:
    sources: Mapping[str, Surveyed]  # with this task's stretches only
    fields: Mapping[str, str | None]  # the key of each source; None deals by row number
    shares: int


def deals(sources: Mapping[str, Surveyed], fields: Mapping[str, str | None], shares: int) -> list[Deal]:
    """As many as there are shares, of about equal size, in the order of the files."""

    def portion(surveyed: Surveyed, number: int) -> Surveyed:
        starts = np.cumsum([0, *(stretch.part.size for stretch in surveyed.stretches)])[:-1]
        first, last = (starts * shares // (surveyed.size or 1)).clip(max=shares - 1).searchsorted([number, number + 1])
        return replace(surveyed, stretches=surveyed.stretches[first:last], skipped=())

    return [Deal({name: portion(sources[name], n) for name in fields}, fields, shares) for n in range(shares)]


def dealt(deal: Deal) -> list[Parcel]:
    """One parcel for each share."""
    parcels: list[Parcel] = [{name: [] for name in deal.sources} for _ in range(deal.shares)]
    for name, surveyed in deal.sources.items():
        field = deal.fields[name]
        with closing(Workers(surveyed.reading.jobs)) as workers, closing(surveyed.batches(name, workers)) as batches:
            for batch in batches:
                shares = (batch.numbers if field is None else _hashes(batch.columns[field])) % deal.shares
                order = shares.argsort(kind="stable")
                for parcel, rows in zip(
                    parcels, np.split(order, shares[order].searchsorted(range(1, deal.shares))), strict=True
                ):
                    if len(rows):
                        parcel[name].append(cloudpickle.dumps(batch.only(rows)))
    return parcels


def batches_in(parcels: Iterable[Parcel], source: str) -> Iterator[Batch]:
    return (pickle.loads(batch) for parcel in parcels for batch in parcel[source])


def _hashes(keys: Column) -> Array:
    """Equal keys hash alike in every process, whatever their types. Those with no such hash all get that of 0."""
    if keys.kind is Kind.TEXT:
        distinct, positions = keys.text.distinct()
        numbers = np.array(list(map(_as_number, distinct.tolist())), float)[positions]
    elif keys.kind in (*NUMERIC, Kind.BOOL, Kind.TIME, Kind.SPAN):
        numbers = keys.array.astype(float)
    else:
        numbers = np.array(list(map(_as_number, keys.tolist())), float)
    bits = np.where(keys.present(), numbers + 0.0, 0.0).view(np.uint64)  # adding turns -0.0 into 0.0
    mixed = (bits ^ bits >> 32) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed >> 32, np.int64)


def _as_number(key: Any) -> float:
    if isinstance(key, str):
        return zlib.crc32(key.encode(errors="surrogatepass"))
    if isinstance(key, timedelta):
        return key // MICROSECOND
    if isinstance(key, datetime) and key.tzinfo is not None:
        return to_micros(key)
    with suppress(OverflowError, TypeError):
        return float(key) if isinstance(key, Number) else 0  # type: ignore[arg-type]
    return 0
