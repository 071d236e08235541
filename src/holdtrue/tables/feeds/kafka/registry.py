"""Values that are framed for a schema registry become JSON, so that a state can be read without the registry."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import msgspec
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer

from holdtrue.core import DataError, UsageError, describe_exception

_FRAME = 5  # bytes: a zero, and the schema's id
_NOT_FOUND = 404
_BY_ID = {"subject.name.strategy": lambda *_: None}  # a value is read with the schema that it names
_JSON = msgspec.json.Encoder(decimal_format="number")


class Registry:
    def __init__(self, settings: Mapping[str, str]) -> None:
        numbers = {name: int(value) for name, value in settings.items() if value.isdecimal() and "password" not in name}
        try:
            self._client = SchemaRegistryClient({**settings, **numbers})
        except (ValueError, TypeError, OSError):  # its message may hold a secret
            hint = f"confluent-kafka's SchemaRegistryClient was given {', '.join(sorted(settings))}"
            raise UsageError("the settings for the schema registry are wrong", hint=hint) from None
        self._deserializers: dict[str, Any] = {
            "AVRO": AvroDeserializer(self._client, conf=_BY_ID),
            # A value that breaks its own schema is still a record, and the rules should see it.
            "JSON": JSONDeserializer(None, schema_registry_client=self._client, conf={**_BY_ID, "validate": False}),
        }
        self._kinds: dict[int, str | None] = {}  # by schema id; None if the registry has no such schema

    def as_json(self, value: bytes) -> bytes:
        """Raises ValueError, with the reason, for a bad value, and DataError if the registry is at fault."""
        if len(value) < _FRAME:
            raise ValueError("it is too short to name a schema")
        schema = int.from_bytes(value[1:_FRAME])
        if schema not in self._kinds:
            self._kinds[schema] = self._kind_of(schema)
        if (kind := self._kinds[schema]) is None:
            raise ValueError(f"the registry has no schema {schema}")
        if kind not in self._deserializers:
            raise ValueError(f"its schema is {kind}, and only AVRO and JSON are read")
        try:
            return _JSON.encode(self._deserializers[kind](value, None))
        except Exception as error:  # noqa: BLE001 - the decoders raise whatever the bytes lead them to
            raise ValueError(f"it does not fit schema {schema}: {describe_exception(error)}") from None

    def _kind_of(self, schema: int) -> str | None:
        try:
            return self._client.get_schema(schema).schema_type or "AVRO"
        except Exception as error:  # noqa: BLE001 - which HTTP library raises depends on confluent-kafka's version
            if (
                isinstance(error, SchemaRegistryError)
                and error.http_status_code == error.error_code // 100 == _NOT_FOUND
            ):
                return None
            hint = "with --state or group=, the same command goes on from this message"
            raise DataError(f"cannot get schema {schema} from the registry: {error}", hint=hint) from None
