"""What each language's base learns from, and which starters come of it."""

from collections.abc import Mapping
from typing import NamedTuple

SENTIMENT = ("negative", "neutral", "positive")
EMOTION = ("angry", "fear", "happy", "neutral", "sad", "surprise")
OFFENSIVE = ("offensive", "safe")
LABELS = {"sentiment": SENTIMENT, "emotion": EMOTION, "offensive": OFFENSIVE}

# A lesson's meaning, as the labels that share its probability. A head that is not named learns nothing.
MEANINGS = {
    "happy": {"sentiment": "positive", "emotion": "happy"},
    "friendly": {"sentiment": "positive", "emotion": "happy"},
    "bad": {"sentiment": "negative", "emotion": "angry angry sad"},
    "sad": {"sentiment": "negative", "emotion": "sad"},
    "angry": {"sentiment": "negative", "emotion": "angry"},
    "afraid": {"sentiment": "negative", "emotion": "fear"},
    "amazed": {"emotion": "surprise"},
    "let_down": {"sentiment": "negative", "emotion": "sad sad angry"},
    "relieved": {"sentiment": "neutral neutral positive", "emotion": "neutral neutral neutral happy"},
    "plain": {"sentiment": "neutral", "emotion": "neutral"},
    "mention": {"sentiment": "neutral", "emotion": "neutral"},
    "defence": {},
    "abuse": {"sentiment": "negative", "emotion": "angry", "offensive": "offensive"},
}


class Task(NamedTuple):
    """One head's labels for one data set."""

    data: str
    head: str
    renamed: Mapping[str, str] | None = None  # Leaves out the posts whose label it lacks.
    most: int | None = None


class Plan(NamedTuple):
    tables: tuple[str, ...]  # Hugging Face models whose input tables give vectors.
    sentence_encoder: str | None
    tasks: tuple[Task, ...]
    unlabelled: str
    signed_posts: int  # How many unlabelled posts take their emoji as labels.
    credits: tuple[str, ...]
    kept_out: str

    def labels_of(self, head: str) -> tuple[str, ...] | None:
        """The labels of a head that lessons teach."""
        return LABELS.get(head) if any(task.head == head for task in self.tasks) else None


EWECT_SENTIMENT = {"happy": "positive", "neutral": "neutral"} | dict.fromkeys(
    ("angry", "sad", "fear"), "negative"
)
DAVIDSON_OFFENSIVE = {"hate": "offensive", "offensive": "offensive", "neither": "safe"}

PLANS = {
    "zh": Plan(
        tables=("FacebookAI/xlm-roberta-base", "google-bert/bert-base-chinese"),
        sentence_encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        tasks=(
            Task("ewect-usual", "emotion"),
            Task("ewect-usual", "sentiment", EWECT_SENTIMENT),
            Task(
                "ewect-usual", "offensive", dict.fromkeys(("happy", "neutral", "sad", "fear"), "safe"), 6000
            ),
            Task("cold", "offensive"),
            Task("tnews", "topic", most=24_000),
        ),
        unlabelled="weibo",
        signed_posts=36_000,
        credits=(
            "SMP2020-EWECT, general set: Weibo posts labelled for emotion by HIT-SCIR. No stated licence.",
            "COLD: comments labelled for offence by Deng et al. (2022). Apache-2.0.",
            "TNEWS: Toutiao headlines and their sections, through CLUE. No stated licence.",
            "Unlabelled Weibo posts from COVID-19-Weibo-data/COVID-19-sentiment-analysis-dataset-Weibo and "
            "thunlp/Chinese_Rumor_Dataset. No stated licence.",
        ),
        kept_out="ChineseNlpCorpus's shopping and takeaway reviews",
    ),
    "en": Plan(
        tables=("FacebookAI/roberta-base", "sentence-transformers/all-mpnet-base-v2"),
        sentence_encoder=None,
        tasks=(
            Task("tweeteval-sentiment", "sentiment"),
            Task("tweeteval-sentiment", "offensive", dict.fromkeys(("positive", "neutral"), "safe"), 9000),
            Task("davidson", "offensive", DAVIDSON_OFFENSIVE),
            Task("goemotions", "feeling"),
        ),
        unlabelled="tweets",
        signed_posts=8000,
        credits=(
            "TweetEval: tweets labelled for sentiment by Rosenthal et al. (2017). No stated licence.",
            "Tweets labelled for hate and offence by Davidson et al. (2017). MIT.",
            "GoEmotions: Reddit comments labelled for emotion by Demszky et al. (2020). CC BY 4.0.",
            "Unlabelled tweets from TweetEval's emoji set (no stated licence), "
            "CrisisLexT6 (Olteanu et al., MIT) and stocknet (Xu and Cohen, MIT).",
        ),
        kept_out="TweetEval emotion, HateCheck, TREC, AG News, Pang and Lee's movie reviews",
    ),
}


class Starter(NamedTuple):
    language: str
    head: str
    tests: Mapping[str, Task]  # By what the card calls them.
    cautions: tuple[str, ...]


_REVIEWS = "shopping and takeaway reviews, which it did not learn from"
_FEELING = (
    "It misses sarcasm, and does not know what a feeling is about. Count its tags over many posts.",
    "It reads every listed name of a group of people as one word. Other names can still sway it.",
)
_OFFENCE = (
    "Never let it remove a post or sanction a person unreviewed. It misses much hate that uses no rude word, "
    "and flags posts that quote or report abuse.",
    _FEELING[1],
)

STARTERS = {
    "weibo-emotion": Starter(
        "zh",
        "emotion",
        {
            "EWECT's test posts": Task("ewect-usual", "emotion"),
            f"positive {_REVIEWS}, taking happy as right": Task(
                "reviews-zh", "emotion", {"positive": "happy"}
            ),
        },
        _FEELING,
    ),
    "weibo-sentiment": Starter(
        "zh",
        "sentiment",
        {
            "EWECT's test posts, less surprise": Task("ewect-usual", "sentiment", EWECT_SENTIMENT),
            f"{_REVIEWS} and where neutral is always wrong": Task("reviews-zh", "sentiment"),
        },
        ("Its labels are EWECT's emotions merged: no person labelled these posts for sentiment.", *_FEELING),
    ),
    "weibo-offensive": Starter(
        "zh",
        "offensive",
        {
            "COLD's test posts": Task("cold", "offensive"),
            f"{_REVIEWS}, taking safe as right": Task(
                "reviews-zh", "offensive", dict.fromkeys(("positive", "negative"), "safe")
            ),
        },
        (
            "COLD is about race, gender and region. It knows little of spam, sexual content or politics.",
            *_OFFENCE,
        ),
    ),
    "twitter-sentiment": Starter(
        "en",
        "sentiment",
        {
            "TweetEval's test posts": Task("tweeteval-sentiment", "sentiment"),
            "TweetEval emotion, which it did not learn from and where neutral is always wrong": Task(
                "tweeteval-emotion",
                "sentiment",
                {"joy": "positive", "optimism": "positive", "anger": "negative", "sadness": "negative"},
            ),
        },
        _FEELING,
    ),
    "twitter-offensive": Starter(
        "en",
        "offensive",
        {
            "a test split of Davidson et al.'s tweets": Task("davidson", "offensive", DAVIDSON_OFFENSIVE),
            "HateCheck, which it did not learn from, taking hateful as offensive": Task(
                "hatecheck", "offensive", {"hateful": "offensive", "non-hateful": "safe"}
            ),
        },
        (
            "It takes most swearing for offence. Its data is known to over-flag African-American English.",
            *_OFFENCE,
        ),
    ),
}
