from contextlib import closing

import pytest

from devtools.services.kafka import PLAIN_PASSWORD, SCRAM_PASSWORD, SCRAM_USER
from devtools.services.redis import Redis
from devtools.workers import run, wait_for
from gm_worker.kafka.config import kafka_config
from gm_worker.kafka.kafka_python.config import translate
from gm_worker.settings.stream import ConnectionSettings
from gm_worker.tagging.vocabulary_cache import RedisLink
from gmcnn import UserError
from tests.samples import flat_messages


def login(kafka, mechanism, password, user=SCRAM_USER):
    return [
        "security.protocol=SASL_SSL",
        f"ssl.ca.location={kafka.certificate}",
        f"sasl.mechanism={mechanism}",
        f"sasl.username={user}",
        f"sasl.password={password}",
    ]


@pytest.mark.parametrize("way", ["SCRAM-SHA-512", "PLAIN", "mutual TLS"])
def test_one_config_file_logs_in_with_either_client(kafka, stream, client_options, way, tmp_path):
    address, lines = (
        kafka.sasl_address,
        login(kafka, way, PLAIN_PASSWORD if way == "PLAIN" else SCRAM_PASSWORD),
    )
    if way == "mutual TLS":
        address = kafka.mutual_tls_address
        lines = [
            "security.protocol=ssl",
            lines[1],
            f"ssl.certificate.location={kafka.certificate}",
            f"ssl.key.location={kafka.key}",
        ]
    (tmp_path / "kafka.properties").write_text("# Our cluster\r\n" + "\r\n".join(lines), "utf-8-sig")
    stream.send(flat_messages(10))
    options = ("--kafka-config", tmp_path / "kafka.properties", "--until-end", "--log-level", "debug")
    done = run("consume", "--brokers", address, *stream.topics, *client_options, *options)
    assert done.returncode == 0, done.stderr
    assert len(stream.results()) == 10
    assert "s3cret" not in done.stderr


def test_a_wrong_password_is_named_as_such_and_not_shown(kafka, stream, client_options):
    settings = {"GM_WORKER_KAFKA": "\n".join(login(kafka, "SCRAM-SHA-512", "wrong-s3cret"))}
    done = run("consume", "--brokers", kafka.sasl_address, *stream.topics, *client_options, env=settings)
    assert (done.returncode, "sasl.password" in done.stderr) == (1, True), done.stderr
    assert "s3cret" not in done.stderr + run("consume", "--help", env=settings).stdout


@pytest.mark.parametrize(
    "option",
    [
        "--kafka=sasl.password s3cret",
        "--kafka=s3cret==",
        "--kafka=security.protocol=SASL_SSL,sasl.password=s3cret",
        "--kafka=acks=all sasl.password=s3cret",
        "--kafka-config=sasl.password=s3cret",
        "--redis=htp://:s3cret@127.0.0.1",
        "--redis=redis://:s3c/ret@127.0.0.1:1",
    ],
)
def test_a_mistyped_secret_is_not_repeated(option):
    done = run("consume", "--brokers", "127.0.0.1:1", "--input-topic", "in", "--output-topic", "out", option)
    assert (done.returncode, option.partition("=")[0] in done.stderr, "s3c" in done.stderr) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize(
    "setting",
    [
        "acks=1",
        "request.required.acks=0",
        "topic.acks=1",
        "enable.auto.commit=true",
        "isolation.level=read_uncommitted",
        "auto.offset.reset=latest",
        "enable.idempotence=False",
        "transactional.id=one",
        "group.id=g",
    ],
)
def test_a_setting_that_would_break_delivery_is_refused(setting):
    with pytest.raises(UserError, match="Remove"):
        kafka_config(ConnectionSettings(brokers="b", kafka=[setting]), is_transactional=True)


def test_settings_mean_the_same_with_kafka_python_or_are_refused():
    jaas = 'sasl.jaas.config=x.PlainLoginModule required username="ann" password="a=b; c";'
    options = translate(
        kafka_config(ConnectionSettings(brokers="b", kafka=["fetch.wait.max.ms=7", "acks=-1", jaas]))
    )
    assert (options["fetch_max_wait_ms"], options["sasl_plain_password"]) == (7, "a=b; c")
    with pytest.raises(UserError, match="no setting like"):
        translate({"statistics.interval.ms": "5"})


def test_redis_takes_a_password_and_tls(service):
    server = service(lambda: Redis(password="s3cret", tls=True))
    with closing(RedisLink(server.url, timeout_s=30)) as link:
        assert wait_for(lambda: link.is_up, 20)
    with closing(RedisLink(server.url.replace("s3cret", "wrong"), timeout_s=30)) as refused:
        wait_for(lambda: refused.failures)
    assert not refused.is_up
