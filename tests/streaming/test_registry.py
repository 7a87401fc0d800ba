"""Messages from confluent-kafka's own serializers, with a stand-in for the registry."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from devtools.services.web import Answer, RegistryService
from devtools.workers import Worker, records, wait_for
from gm_worker.kafka.contract import NotNow
from gm_worker.kafka.registry import Registry
from gmcnn import UserError

USER = {"type": "record", "name": "User", "fields": [{"name": "id", "type": "long"}]}
FIELDS = [
    {"name": "id", "type": "long"},
    {"name": "text", "type": ["null", "string"]},
    {"name": "user", "type": "User"},
]
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def protobuf_post():
    """Not the first message of its file, so that its index matters."""
    file, field = (
        descriptor_pb2.FileDescriptorProto(name="post.proto", syntax="proto3"),
        descriptor_pb2.FieldDescriptorProto,
    )
    file.message_type.add(name="User").field.add(name="id", number=1, type=field.TYPE_INT64)
    post = file.message_type.add(name="Post")
    post.field.add(name="id", number=1, type=field.TYPE_INT64)
    post.field.add(name="text", number=2, type=field.TYPE_STRING)
    post.field.add(name="user", number=3, type=field.TYPE_MESSAGE, type_name=".User")
    return message_factory.GetMessageClass(
        descriptor_pool.DescriptorPool().Add(file).message_types_by_name["Post"]
    )


@pytest.fixture
def registry():
    with RegistryService() as service:
        yield service


@pytest.fixture
def framed(registry):
    """A post in each encoding, with the ids 1 to 3."""
    client, kind = SchemaRegistryClient({"url": registry.url}), protobuf_post()
    client.register_schema("user", Schema(json.dumps(USER)))
    avro = Schema(
        json.dumps({"type": "record", "name": "Post", "fields": FIELDS}),
        references=[SchemaReference("User", "user", 1)],
    )
    serializers = [
        (AvroSerializer(client, avro, conf=BY_TOPIC), dict),
        (ProtobufSerializer(kind, client, BY_TOPIC), kind),
        (JSONSerializer('{"title": "Post", "type": "object"}', client, conf=BY_TOPIC), dict),
    ]
    return [
        serialize(
            make(id=number, text="今天太开心了", user={"id": 7}),
            SerializationContext(f"t{number}", MessageField.VALUE),
        )
        for number, (serialize, make) in enumerate(serializers, 1)
    ]


def test_each_encoding_is_tagged_and_only_faulty_messages_become_letters(stream, registry, framed):
    faulty = [framed[0][:9], b"\0\0\0\0\x63" + framed[0][5:]]
    stream.send([*framed, *faulty, '{"id": 4, "text": "今天太开心了", "user": {"id": 7}}'.encode(), None])
    stream.consume("--schema-registry", registry.url, "--include=text,author")
    assert stream.result_ids() == [1, 2, 3, 4]
    assert all(result["post"] == {"text": "今天太开心了", "author": "7"} for result in stream.results())
    assert sorted(letter.value() for letter in stream.letters()) == sorted(faulty)
    seen = records(
        "peek", "--brokers", stream.brokers, "--input-topic", stream.input, "--schema-registry", registry.url
    )
    assert sorted(one["outcome"] for one in seen) == ["post"] * 4 + ["reject"] * 2 + ["skip"]


@pytest.mark.parametrize("options", [(), ("--format", "text")])
def test_without_the_option_a_framed_message_is_rejected_with_that_remedy(stream, registry, framed, options):
    stream.send(framed)
    stream.consume(*options)
    assert [b"--schema-registry" in dict(one.headers())["gm-reason"] for one in stream.letters()] == [
        True
    ] * 3
    records("dead-letters", "replay", *stream.options, "--schema-registry", registry.url)
    assert stream.result_ids() == [1, 2, 3]


def test_a_registry_that_is_down_is_waited_for(stream, registry, framed, client_options):
    registry.failure = Answer(503, {"error_code": 50301, "message": "no leader"})
    with Worker(
        *stream.options, *client_options, "--schema-registry", registry.url, "--outage-limit-s", 1
    ) as worker:
        stream.send([b'{"id": 0, "text": "plain"}', *framed])
        worker.wait_for_metric("registry_waits_total", 5)
        registry.failure = None
        wait_for(lambda: len(stream.results()) >= 4)
        assert worker.stop() == 0
    assert stream.result_ids() == [0, 1, 2, 3] and not stream.letters()


@pytest.mark.parametrize(
    "failure",
    [
        Answer(500, b"<html>"),
        Answer(404, b"<html>"),
        Answer(200, b"<html>"),
        Answer(200, {}),
        Answer(429, {}),
    ],
)
def test_no_failure_of_the_registry_rejects_a_message(registry, framed, failure):
    registry.failure = failure
    with pytest.raises(NotNow):
        Registry(registry.url).unframe(framed)


def test_a_reference_that_is_out_of_reach_is_waited_for_and_one_that_is_gone_is_not(registry, framed):
    answer = registry.answer
    registry.answer = lambda request: failure if "subjects" in request.path else answer(request)
    failure = Answer(200, {"status": "maintenance"})
    with pytest.raises(NotNow):
        Registry(registry.url).unframe(framed)
    failure = Answer(404, {"error_code": 40402, "message": "Version not found"})
    assert list(Registry(registry.url).unframe([*framed, b"\0\xff\xff\xff\xffx"])[1]) == [0, 3]


def test_a_closed_port_is_waited_for_and_a_refused_login_is_named_without_its_secret(registry, framed):
    with RegistryService() as gone:
        pass
    with pytest.raises(NotNow):
        Registry(gone.url).unframe(framed)
    registry.failure = Answer(401, {"error_code": 401, "message": "Unauthorized"})
    with pytest.raises(UserError, match="refused the login") as refusal:
        Registry(registry.url.replace("//", "//key:s%40cret@")).unframe(framed)
    assert "cret" not in str(refusal.value)
    assert registry.requests[-1].headers["Authorization"] == "Basic a2V5OnNAY3JldA=="
