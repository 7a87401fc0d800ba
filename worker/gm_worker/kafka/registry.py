"""Messages in Confluent's wire format, as JSON: a zero byte, a schema's id, and Avro, Protobuf or JSON.

confluent-kafka's deserializers look up and parse each schema. Calling one for every message would take
several times as long as all the rest of the worker, so the reader that it would call is called directly.
"""

import io
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from gm_worker.kafka.contract import NotNow
from gm_worker.settings.secrets import hide
from gmcnn.errors import UserError, needs_extra
from gmcnn.posts.reader import FRAME_BYTES, is_framed

with needs_extra("schema-registry", "--schema-registry"):
    import httpx2
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
    from confluent_kafka.schema_registry.serde import SchemaId
    from fastavro import schemaless_reader
    from google.protobuf import empty_pb2, json_format, message_factory

ToJson = Callable[[bytes], bytes]

_TIMEOUT_S = 2  # Well within a transaction's.
_NOT_FOUND = (40401, 40402, 40403)  # A subject, a version or a schema.
_LARGEST_ID = 2**31 - 1
_BUILT_IN = ("confluent/", "google/protobuf/", "google/type/")
_REFUSALS_KEPT_S = 10  # A replica of the registry may not have heard of a new schema yet.
_encode = msgspec.json.Encoder().encode


class Registry:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self.address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
            config: dict[str, Any] = {"url": self.address, "timeout": _TIMEOUT_S, "max.retries": 0}
            if parts.username:
                hide(password := unquote(parts.password or ""))
                config["basic.auth.user.info"] = f"{unquote(parts.username)}:{password}"
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
            self._client = SchemaRegistryClient(config)
        except ValueError:
            raise UserError(
                "--schema-registry is not a URL. Give http://HOST:PORT or https://KEY:SECRET@HOST, with "
                "special characters in the secret percent-encoded."
            ) from None
        self._readers: dict[bytes, ToJson] = {}  # By a message's frame.
        self._refusals: dict[bytes, str] = {}
        self._refused_at = 0.0

    def check(self) -> None:
        self._asking(self._client.get_subjects)

    def unframe(self, values: Sequence[bytes | None]) -> tuple[list[bytes | None], dict[int, str]]:
        """Other messages pass as they are. One that cannot be read becomes None, and has a reason.

        Raises NotNow while the registry is out of reach.
        """
        if time.monotonic() - self._refused_at > _REFUSALS_KEPT_S:
            self._refusals, self._refused_at = {}, time.monotonic()
        messages, reasons = list(values), {}
        for row, value in enumerate(values):
            if not value:
                continue
            frame = value[:FRAME_BYTES]
            if read := self._readers.get(frame) or (is_framed(value) and self._learn(frame)):
                try:
                    messages[row] = read(value[FRAME_BYTES:])
                except (
                    Exception
                ) as error:  # Each library has kinds of its own, whose words may quote the post.
                    reasons[row] = f"the message does not fit its schema ({type(error).__name__})"
            elif frame in self._refusals:
                reasons[row] = self._refusals[frame]
        for row in reasons:
            messages[row] = None
        return messages, reasons

    def _learn(self, frame: bytes) -> ToJson | None:
        number = int.from_bytes(frame)
        if frame not in self._refusals:
            try:
                self._readers[frame] = self._asking(lambda: self._reader_for(number))
            except (NotNow, UserError):
                raise
            except SchemaRegistryError:
                self._refusals[frame] = f"the schema registry lacks schema {number}, or one that it refers to"
            except Exception as error:
                self._refusals[frame] = f"schema {number} cannot be used: {error}"
        return self._readers.get(frame)

    def _asking(self, ask: Callable[[], Any]) -> Any:
        """Only the registry's own word that it lacks a schema can cost a message. All else is waited out."""
        try:
            return ask()
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND:
                raise
            if error.http_status_code in (401, 403):
                raise UserError(
                    f"The schema registry at {self.address} refused the login. "
                    "Give --schema-registry https://KEY:SECRET@HOST."
                ) from None
            cause = f"HTTP {error.http_status_code}"
        except (httpx2.HTTPError, OSError, _NotAnAnswer) as error:
            cause = str(error) or type(error).__name__
        raise NotNow(f"The schema registry at {self.address} does not answer ({cause}).")

    def _reader_for(self, number: int) -> ToJson:
        if number > _LARGEST_ID:
            raise ValueError("no schema has so large an id")
        try:
            schema = self._client.get_schema(number, fmt="serialized")
            self._fetch_references(schema)
        except (ValueError, TypeError, AttributeError, KeyError):
            raise _NotAnAnswer("that is no registry's answer") from None
        rules = schema.rule_set and [
            *(schema.rule_set.domain_rules or ()),
            *(schema.rule_set.encoding_rules or ()),
        ]
        if any("ENCRYPT" in (rule.type or "") for rule in rules or ()):
            raise ValueError("its fields are encrypted")
        if schema.schema_type == "JSON":
            return bytes
        return (
            self._protobuf_reader(schema) if schema.schema_type == "PROTOBUF" else self._avro_reader(schema)
        )

    def _fetch_references(self, schema: Any) -> None:
        """The client keeps them, so a failure while parsing is then the schema's own."""
        if not schema.schema_str:
            raise ValueError
        for one in schema.references or ():
            if not one.name.startswith(_BUILT_IN):
                self._fetch_references(
                    self._client.get_version(one.subject, one.version, True, "serialized").schema
                )

    def _avro_reader(self, schema: Schema) -> ToJson:
        parsed = AvroDeserializer(self._client)._get_parsed_schema(schema)
        return lambda payload: _encode(schemaless_reader(io.BytesIO(payload), parsed, None))

    def _protobuf_reader(self, schema: Schema) -> ToJson:
        deserializer: Any = ProtobufDeserializer(empty_pb2.Empty, schema_registry_client=self._client)
        file, pool = deserializer._get_parsed_schema(schema)

        @cache
        def message_type(*indexes: int) -> Any:
            descriptor = deserializer._get_message_desc(pool, pool.FindFileByName(file.name), list(indexes))
            return message_factory.GetMessageClass(descriptor)

        def read(payload: bytes) -> bytes:
            stream = io.BytesIO(payload)
            message = message_type(*SchemaId._read_index_array(stream)).FromString(stream.read())
            return _encode(
                json_format.MessageToDict(
                    message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
                )
            )

        return read


class _NotAnAnswer(Exception):
    """As from a proxy that shows a page of its own while the registry is down."""
