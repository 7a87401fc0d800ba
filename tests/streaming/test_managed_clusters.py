"""The rights, logins and settings that hosted clusters ask for."""

import base64
import json
import re
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from confluent_kafka.admin import AclBinding

from devtools.services.kafka import GUEST, PLAIN_PASSWORD
from devtools.traffic import administer
from devtools.workers import records, run
from gm_worker.kafka.clients import open_client
from gm_worker.kafka.config import kafka_config
from gm_worker.kafka.msk import msk_signer
from gm_worker.settings.stream import ConnectionSettings
from gmcnn import UserError
from tests.samples import flat_messages
from tests.streaming.test_security import login

OPERATING = (Path(__file__).parents[2] / "docs" / "operating.md").read_text("utf-8")


def grant_as_documented(stream, command):
    """Reads the table of rights in the docs."""
    replay = f"gm-worker.replay.{stream.dead_letters}"
    resources = {
        "Input": ("topic", stream.input, "literal"),
        "Output": ("topic", stream.output, "literal"),
        "Dead letters": ("topic", stream.dead_letters, "literal"),
        "The group": ("group", stream.group, "literal"),
        "Transactional ids that begin with the group's name": ("transactional_id", stream.group, "prefixed"),
        "Groups that begin with `gm-worker.replay.`": ("group", replay, "prefixed"),
        "Transactional ids that begin with `gm-worker.replay.`": ("transactional_id", replay, "prefixed"),
    }
    table = re.search(r"^\| Rights on \|.*?\n\n", OPERATING, re.MULTILINE | re.DOTALL)[0]
    heading, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.strip().split("\n")
    )
    (column,) = [place for place, cell in enumerate(heading) if f"`{command}`" in cell]
    rights = [
        AclBinding(*resources[row[0]], f"User:{GUEST}", "*", right.replace("Configs", "_configs"), "allow")
        for row in rows
        for right in re.findall(r"\w+", row[column])
    ]
    administer(stream.brokers, "create_acls", rights)
    time.sleep(0.3)  # The broker hears of them a moment after the controller.


def test_the_documented_rights_are_enough_for_every_command(kafka, stream, client_options):
    settings = {"GM_WORKER_KAFKA": "\n".join(login(kafka, "PLAIN", PLAIN_PASSWORD, GUEST))}
    cluster = ("--brokers", kafka.sasl_address, *client_options[:2])
    peek = ("peek", *cluster, "--input-topic", stream.input)
    worker = (*cluster, *stream.topics, *client_options[2:])
    stream.send([*flat_messages(2), b'{"id": "2", "blurb": "fine"}'])
    refused = run(*peek, env=settings)
    assert (refused.returncode, "Grant the rights" in refused.stderr) == (1, True)
    grant_as_documented(stream, "peek")
    assert len(records(*peek, env=settings)) == 3
    grant_as_documented(stream, "consume")
    records("doctor", *worker, env=settings)
    records("consume", *worker, "--until-end", env=settings)
    grant_as_documented(stream, "dead-letters show")
    assert len(records("dead-letters", "show", *cluster, "--output-topic", stream.output, env=settings)) == 1
    grant_as_documented(stream, "dead-letters replay")
    records("dead-letters", "replay", *worker, "--text-field", "blurb", env=settings)
    assert stream.result_ids() == [0, 1, 2]


def test_the_settings_that_confluent_cloud_and_event_hubs_advise_are_taken(stream, client_options):
    advised = [
        "delivery.timeout.ms=120000",
        "socket.timeout.ms=60000",
        "request.timeout.ms=60000",
        "session.timeout.ms=45000",
        "heartbeat.interval.ms=3000",
        "max.poll.interval.ms=300000",
        "metadata.max.age.ms=180000",
        "connections.max.idle.ms=180000",
        "socket.keepalive.enable=true",
        "client.dns.lookup=use_all_dns_ips",
        "max.request.size=5000",  # Event Hubs' is 1,046,528.
    ]
    stream.send([*flat_messages(3), b'{"id": "%b", "text": "fine"}' % (b"9" * 6000)])
    stream.consume(*client_options, *(f"--kafka={setting}" for setting in advised))
    assert stream.result_ids() == [0, 1, 2]
    assert b"5,000 bytes" in dict(stream.letters()[0].headers())["gm-reason"]


@pytest.fixture
def aws(monkeypatch, tmp_path):
    """Made-up credentials, and nowhere else to look for any."""
    for name in ("PROFILE", "REGION", "DEFAULT_REGION", "WEB_IDENTITY_TOKEN_FILE", "SESSION_TOKEN"):
        monkeypatch.delenv(f"AWS_{name}", raising=False)
    for name in ("FULL_URI", "RELATIVE_URI"):
        monkeypatch.delenv(f"AWS_CONTAINER_CREDENTIALS_{name}", raising=False)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "made-up-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "made-up-s3cret")
    return monkeypatch


def test_an_msk_token_is_signed_for_the_brokers_region(aws):
    """Signing is arithmetic: nothing is sent anywhere."""
    config = {
        "bootstrap.servers": "b-1.x.c2.kafka.eu-west-3.amazonaws.com:9098",
        "sasl.mechanism": "OAUTHBEARER",
    }
    token, expires_at = msk_signer(config)()
    query = parse_qs(urlsplit(base64.urlsafe_b64decode(token + "==").decode()).query)
    assert re.fullmatch(r"made-up-key/\d+/eu-west-3/kafka-cluster/aws4_request", query["X-Amz-Credential"][0])
    assert 600 < expires_at - time.time() < 1000
    assert msk_signer(config | {"sasl.oauthbearer.method": "oidc"}) is None
    with pytest.raises(UserError, match="AWS_REGION"):
        msk_signer(config | {"bootstrap.servers": "127.0.0.1:1"})
    aws.delenv("AWS_ACCESS_KEY_ID")
    with pytest.raises(UserError, match="AWS credentials"):
        msk_signer(config)


@pytest.mark.parametrize("client", ["confluent", "kafka-python"])
def test_the_signers_token_logs_in_by_oauthbearer(kafka, stream, aws, client):
    """Only MSK can check a real token, so the signer is made to give one that this broker takes."""

    def unsigned_token(region):
        now = time.time()
        parts = ({"alg": "none"}, {"sub": "worker", "iat": now - 5, "exp": now + 900})
        encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
        return b".".join(encoded).decode() + ".", 1000 * (now + 900)

    aws.setenv("AWS_REGION", "eu-west-3")
    aws.setattr(MSKAuthTokenProvider, "generate_auth_token", unsigned_token)
    lines = login(kafka, "OAUTHBEARER", "")[:3]
    settings = ConnectionSettings(brokers=kafka.sasl_address, client=client, kafka=lines)
    with closing(open_client(settings, stream.input, stream.group, kafka_config(settings))) as opened:
        assert opened.cluster.describe(stream.input).result().partitions == range(3)
        assert opened.committed([0]) == {}
        opened.start_producing(
            transactional_id=stream.group if client == "confluent" else None,
            max_bytes=10_000,
            batch_bytes=10_000,
            on_progress=lambda: None,
        )
