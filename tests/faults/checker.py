"""Compares all that came out with all that went in."""

import re
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import islice

import msgspec
import numpy as np

from devtools.traffic import read
from gm_worker.settings.models import ModelSettings
from gm_worker.tagging.results import Result
from gm_worker.tagging.tagger import Tagger
from tests.faults.load import PARTITIONS, text_of


@dataclass
class Verdict:
    posts: int
    lost: int
    repeated: int
    unexpected: int  # Results for aborted or deleted input, and posts on the wrong topic.
    out_of_order: int
    wrong_tags: int
    readers_differ: bool
    routed: int = 0
    misrouted: int = 0  # Results that a routed topic lacks, has twice, or should not have.

    def holds(self, delivery):
        repeated = self.repeated if delivery == "exactly-once" else 0
        return not (
            self.lost
            or repeated
            or self.unexpected
            or self.out_of_order
            or self.wrong_tags
            or self.readers_differ
            or self.misrouted
        )


def check(rig):
    taggers = [
        Tagger(ModelSettings(model=[str(folder)], device="cpu", second_opinion=rig.second_opinion))
        for folder in rig.models_served
    ]
    decode = msgspec.json.Decoder(Result).decode
    results, letters = (np.zeros(rig.load.sent, int) for _ in range(2))
    newest, checksums = defaultdict(lambda: -1), defaultdict(int)
    out_of_order = wrong_tags = 0
    unordered, to_route = set(rig.unordered), Counter()
    messages = read(rig.brokers, rig.output)
    while batch := list(islice(messages, 2000)):
        decoded = [decode(message.value()) for message in batch]
        numbers = [int(result.id) for result in decoded]
        offline = zip(
            *(tagger.submit([text_of(number) for number in numbers])().tags for tagger in taggers),
            strict=True,
        )
        for message, result, number, tags in zip(batch, decoded, numbers, offline, strict=True):
            partition = message.partition()
            checksums[partition] = zlib.crc32(message.value(), checksums[partition])
            wrong_tags += (
                tuple(result.tags) not in tags or (result.source["partition"] - number) % PARTITIONS != 0
            )
            # At-least-once may repeat a stretch; first appearances keep their order.
            if not results[number] and number not in unordered:
                out_of_order += number < newest[partition]
                newest[partition] = number
            results[number] += 1
            to_route.update(
                (topic, message.value())
                for label, topic in rig.routes.items()
                if f'"label":"{label}"'.encode() in message.value()
            )
    routed = Counter(
        (topic, copy.value()) for topic in rig.routes.values() for copy in read(rig.brokers, topic)
    )
    for letter in read(rig.brokers, rig.dead_letters):
        letters[int(re.search(rb"\d+", letter.value())[0])] += 1
    rig.follower.stop(results.sum())

    wants_letter, wants_result = np.zeros(len(results), bool), np.ones(len(results), bool)
    wants_letter[rig.bad] = True
    wants_result[rig.bad + rig.unreadable] = False
    return Verdict(
        posts=rig.load.sent,
        lost=int((wants_result & (results == 0)).sum() + (wants_letter & (letters == 0)).sum()),
        repeated=int((results + letters - 1).clip(min=0).sum()),
        unexpected=int(results[~wants_result].sum() + letters[~wants_letter].sum()),
        out_of_order=out_of_order,
        wrong_tags=wrong_tags,
        readers_differ=checksums != rig.follower.checksums,
        routed=routed.total(),
        misrouted=(routed - to_route).total() + (to_route - routed).total(),
    )
