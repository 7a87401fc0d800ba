"""Posts to measure with, and the peers' models, from files that the person running this supplies."""

import argparse
import json
import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import wordfreq

from devtools.services.servers import CACHE
from gmcnn.bundle import default_tokeniser
from gmcnn.posts.columns import ReadOptions
from gmcnn.posts.dataset import Dataset, load_dataset
from gmcnn.posts.reader import Reader
from gmcnn.posts.rows import read_texts
from gmcnn.text.languages import detect_languages


@dataclass
class Corpus:
    sets: list[Dataset]  # What each served model was trained on; the peers are trained on them too.
    unseen: list[str]  # Real posts, each once, so that unknown words are as fresh as on a live feed.

    @classmethod
    def from_options(cls, options: argparse.Namespace) -> "Corpus":
        sets = list(map(load_dataset, options.train))
        texts = {text for path in options.posts for text in read_texts(path, Reader(ReadOptions()))}
        unseen = sorted(texts.difference(*(data.texts for data in sets)))
        random.Random(0).shuffle(unseen)
        return cls(sets, unseen)

    @cached_property
    def language(self) -> str:
        return detect_languages(self.sets[0].texts, default_tokeniser())[0]

    def fasttext_models(self) -> list[str]:
        """With word pairs and no character n-grams, which is its fastest useful form."""
        import fasttext

        from benchmarks.peers import cutter

        CACHE.mkdir(parents=True, exist_ok=True)
        paths = [CACHE / f"fasttext-{len(data.texts)}-{len(data.label_names)}.bin" for data in self.sets]
        for data, path in zip(self.sets, paths, strict=True):
            if path.exists():
                continue
            cut, lines = cutter(self.language), path.with_suffix(".txt")
            rows = [
                f"__label__{labels[0]} {cut(text)}\n"
                for text, labels in zip(data.texts, data.labels, strict=True)
            ]
            random.Random(0).shuffle(rows)
            lines.write_text("".join(rows), "utf-8")
            # A tenth of the default buckets, which keeps more of the table in the CPU's cache.
            settings = {"dim": 20, "wordNgrams": 2, "bucket": 200_000, "lr": 0.3, "thread": 1, "verbose": 0}
            fasttext.train_supervised(str(lines), **settings).save_model(str(path))
            lines.unlink()
        return list(map(str, paths))

    def write_terms(self, path: Path, count: int = 10_000) -> Path:
        """Rare words of the posts' language, ten to a label."""
        words = [word for word in wordfreq.top_n_list(self.language, 60_000)[20_000:] if word.isalpha()]
        rows = (f"brand {number // 10},{word}\n" for number, word in enumerate(words[:count]))
        path.write_text("label,term\n" + "".join(rows), "utf-8")
        return path


def corpus_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", required=True, nargs="+", help="starter models of one language")
    parser.add_argument("--train", required=True, nargs="+", help="the labelled posts of each, for the peers")
    parser.add_argument("--posts", required=True, nargs="+", help="other posts, of the same language")
    return parser


def flat_message(number: int, text: str) -> bytes:
    return json.dumps({"id": str(5_900_000_000_000_000 + number), "text": text}, ensure_ascii=False).encode()


def platform_message(number: int, text: str, language: str) -> bytes:
    """A Weibo status or a v1.1 tweet, with as many invented fields as real ones carry: about 2.5 KB."""
    post_id = 5_900_000_000_000_000 + number
    user = {
        "id": number,
        "screen_name": f"user_{number}",
        "description": "只聊旧收音机和阳台上的辣椒。" * 3
        if language == "zh"
        else "Amateur kite mender and soup critic. " * 3,
        **{
            f"profile_{name}_url": f"https://images.example/{name}/{post_id}/original_180x180.jpg"
            for name in ("image", "banner", "large", "cover", "small", "background")
        },
        **{
            f"{name}_count": number % 977
            for name in ("followers", "friends", "statuses", "favourites", "listed", "video")
        },
        **{f"profile_setting_{index}": index % 2 == 0 for index in range(24)},
    }
    message = {
        "created_at": f"Tue Mar 05 16:{number // 60_000 % 60:02}:{number // 1000 % 60:02} +0800 2024",
        "id": post_id,
        **(
            {"idstr": str(post_id), "mid": str(post_id)}
            if language == "zh"
            else {"id_str": str(post_id), "lang": "en"}
        ),
        "text": text,
        "source": '<a href="https://app.example/download" rel="nofollow">Phone</a>',
        "user": user,
        "entities": {
            "hashtags": [],
            "urls": [{"url": "https://t.example/a", "indices": [3, 26]}],
            "symbols": [],
        },
        **{
            f"in_reply_to_{name}": None
            for name in ("status_id", "status_id_str", "user_id", "user_id_str", "screen_name")
        },
        **{
            f"{name}_count": number % 89
            for name in ("reposts", "comments", "attitudes", "quote", "pending_approval")
        },
        **{f"feature_flag_{index}": 0 for index in range(20)},
    }
    return json.dumps(message, ensure_ascii=False).encode()


def repost_message(number: int, text: str, language: str) -> bytes:
    """With the whole original inside, so about 5 KB."""
    message = json.loads(platform_message(number, text, language))
    return json.dumps(message | {"retweeted_status": message}, ensure_ascii=False).encode()
