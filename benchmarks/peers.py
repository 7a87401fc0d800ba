"""The pipelines that a user could assemble instead. Each runs until killed, and writes our result's shape.

Usage: python -m benchmarks.peers PIPELINE BROKERS INPUT OUTPUT LANGUAGE FASTTEXT_MODEL...
"""

import json
import re
import sys
import time
import unicodedata
from collections.abc import Callable

_NOISE = re.compile(r"https?://[!-~]+|@[\w-]{1,30}|\s")
_NOISE_OR_PUNCTUATION = re.compile(r"https?://\S+|@\w+|[^\w' ]+")


def cutter(language: str) -> Callable[[str], str]:
    """NFKC, one regex, and for Chinese rjieba without its HMM."""
    normalize = unicodedata.normalize
    if language != "zh":
        return lambda text: _NOISE_OR_PUNCTUATION.sub(" ", normalize("NFKC", text).lower())
    from rjieba import cut

    return lambda text: " ".join(cut(_NOISE.sub(" ", normalize("NFKC", text).lower()), False))


def fasttext_tagger(language: str, *model_files: str) -> Callable[[list[str]], list[tuple[list, list]]]:
    """Cuts each text once, and gives each model's labels and scores. It skips fastText's Python wrapper."""
    import fasttext

    models, cut = [fasttext.load_model(file).f for file in model_files], cutter(language)

    def tag(texts: list[str]) -> list[tuple[list, list]]:
        lines = [cut(text) + "\n" for text in texts]
        return [model.multilinePredict(lines, 1, 0.0, "strict") for model in models]

    return tag


def _confluent_loop(brokers: str, source: str, sink: str, transform: Callable[[list], list[bytes]]) -> None:
    """At-least-once, in batches of 1,000, committing once a second: the cheapest that loses nothing."""
    from confluent_kafka import Consumer, Producer

    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": sink,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.queue.backoff.ms": 10,
            "queued.min.messages": 20_000,
        }
    )
    producer = Producer(
        {
            "bootstrap.servers": brokers,
            "enable.idempotence": True,
            "linger.ms": 20,
            "delivery.report.only.error": True,
            "queue.buffering.max.messages": 2_000_000,
        }
    )
    consumer.subscribe([source])
    produce, commit_due = producer.produce, None
    while True:
        if messages := consumer.consume(1000, 0.05):
            for message, value in zip(messages, transform(messages), strict=True):
                produce(sink, value, message.key(), message.partition())
            producer.poll(0)
            commit_due = commit_due or time.monotonic() + 1
        if commit_due and (not messages or time.monotonic() > commit_due):
            producer.flush()
            consumer.commit(asynchronous=False)
            commit_due = None


def copy(brokers: str, source: str, sink: str, *_: str) -> None:
    _confluent_loop(brokers, source, sink, lambda messages: [message.value()[:200] for message in messages])


def peer(brokers: str, source: str, sink: str, language: str, *model_files: str) -> None:
    import msgspec

    post_type = msgspec.defstruct("Post", [("id", str | int), ("text", str)], gc=False)
    tag_type = msgspec.defstruct("Tag", ["task", "label", "score", "model"], gc=False)
    source_type = msgspec.defstruct("Source", ["topic", "partition", "offset"], gc=False)
    result_type = msgspec.defstruct("Result", ["id", "tags", "source"], gc=False)
    decode, encode, tag = (
        msgspec.json.Decoder(post_type).decode,
        msgspec.json.Encoder().encode,
        fasttext_tagger(language, *model_files),
    )

    def transform(messages: list) -> list[bytes]:
        posts = [decode(message.value()) for message in messages]
        by_model = (
            [
                tag_type("task", label[0][9:], score.item(), "fasttext")
                for label, score in zip(*found, strict=True)
            ]
            for found in tag([post.text for post in posts])
        )
        return [
            encode(
                result_type(str(post.id), tags, source_type(source, message.partition(), message.offset()))
            )
            for message, post, tags in zip(messages, posts, zip(*by_model, strict=True), strict=True)
        ]

    _confluent_loop(brokers, source, sink, transform)


def _result(post_id: str, label: str, score: float, topic: str, partition: int, offset: int) -> dict:
    tags = [{"task": "task", "label": label, "score": score, "model": "peer"}]
    return {"id": post_id, "tags": tags, "source": {"topic": topic, "partition": partition, "offset": offset}}


def quix(brokers: str, source: str, sink: str, language: str, model_file: str) -> None:
    from quixstreams import Application, message_context

    tag = fasttext_tagger(language, model_file)

    def classify(post: dict) -> dict:
        (((labels,), (scores,)),) = tag([post["text"]])
        where = message_context()
        return _result(post["id"], labels[0][9:], float(scores[0]), source, where.partition, where.offset)

    tuning = {
        "consumer_extra_config": {"fetch.queue.backoff.ms": 10},
        "producer_extra_config": {"linger.ms": 20},
    }
    app = Application(
        broker_address=brokers,
        consumer_group=sink,
        auto_offset_reset="earliest",
        commit_interval=1,
        loglevel="ERROR",
        use_changelog_topics=False,
        state_dir=f"{model_file}.state",
        **tuning,
    )
    app.dataframe(app.topic(source)).apply(classify).to_topic(app.topic(sink))
    app.run()


def stock(brokers: str, source: str, sink: str, language: str, _model_file: str) -> None:
    """kafka-python, pydantic, jieba and a torch TextCNN in batches of 64, with random weights."""
    import jieba
    import kafka
    import pydantic
    import torch

    class Post(pydantic.BaseModel):
        id: str
        text: str

    cut = jieba.lcut if language == "zh" else str.split
    embedding, output = torch.nn.Embedding(50_000, 128), torch.nn.Linear(3 * 128, 6)
    convolutions = [torch.nn.Conv1d(128, 128, width, padding=width // 2) for width in (2, 3, 4)]
    consumer = kafka.KafkaConsumer(
        source,
        bootstrap_servers=brokers,
        group_id=sink,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
    )
    producer = kafka.KafkaProducer(bootstrap_servers=brokers, linger_ms=20)
    vocabulary: dict[str, int] = {}
    commit_due = None
    while True:
        if records := [record for batch in consumer.poll(1000, 64).values() for record in batch]:
            posts = [Post.model_validate_json(record.value) for record in records]
            ids = [
                torch.tensor(
                    [vocabulary.setdefault(word, len(vocabulary) % 50_000) for word in cut(post.text)] or [0]
                )
                for post in posts
            ]
            with torch.inference_mode():
                embedded = embedding(torch.nn.utils.rnn.pad_sequence(ids, batch_first=True)).transpose(1, 2)
                best = (
                    output(torch.cat([layer(embedded).amax(2).relu() for layer in convolutions], 1))
                    .softmax(1)
                    .max(1)
                )
            for record, post, score, label in zip(
                records, posts, best.values.tolist(), best.indices.tolist(), strict=True
            ):
                result = _result(post.id, str(label), score, source, record.partition, record.offset)
                producer.send(sink, json.dumps(result).encode(), record.key)
            commit_due = commit_due or time.monotonic() + 1
        if commit_due and (not records or time.monotonic() > commit_due):
            producer.flush()
            consumer.commit()
            commit_due = None


if __name__ == "__main__":
    {"copy": copy, "peer": peer, "quix": quix, "stock": stock}[sys.argv[1]](*sys.argv[2:])
