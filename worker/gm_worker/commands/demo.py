import logging
import sys
from itertools import cycle, islice

from gm_worker.commands.output import is_terminal

log = logging.getLogger(__name__)

SAMPLE_POSTS = (
    "终于拿到驾照了，今晚请全宿舍吃火锅，太开心啦[哈哈]",
    "外卖迟到一个半小时还洒了一半，客服居然挂我电话，气死了！",
    "养了十二年的老猫昨晚走了，看到它的空碗就想哭[泪]",
    "半夜楼道里一直有脚步声，我一个人在家，好害怕",
    "天哪，楼下修鞋的大爷竟然会说四门外语，太不可思议了",
    "市图书馆下周一起调整开放时间，周末延长至晚九点 http://t.cn/A6demo01",
    "The new night bus is sooooo good, home in ten minutes 😍 #BestCommuteEver",
    "@parcel_help third broken delivery this month. Worst service I have ever paid for",
    "The council meeting moves to Thursday at 7pm in the main hall",
    "http://t.cn/A6demo02",
)
_MESSAGES = 50_000


def command() -> None:
    """Send sample posts through an in-process broker and the real loop. Needs nothing else."""
    log.info("Loading the starter models. The first run also compiles their kernels, which takes a moment.")
    import msgspec

    from gm_worker.commands.predict import print_predictions
    from gm_worker.commands.rehearsal import rehearse
    from gm_worker.files.prediction import Predictions
    from gm_worker.settings.models import ModelSettings
    from gm_worker.tagging.results import Result
    from gm_worker.tagging.tagger import Tagger

    texts = islice(cycle(SAMPLE_POSTS), _MESSAGES)
    messages = [msgspec.json.encode({"id": str(number), "text": text}) for number, text in enumerate(texts)]
    stopwatch, results = rehearse(messages, Tagger(ModelSettings(device="cpu")), {})
    by_id = {msgspec.json.decode(result, type=Result).id: result for result in results}
    samples = [by_id[str(number)] for number in range(len(SAMPLE_POSTS))]
    if is_terminal():
        shown = [msgspec.json.decode(sample, type=Result) for sample in samples]
        print_predictions(Predictions(shown, list(SAMPLE_POSTS)))
    else:
        sys.stdout.buffer.writelines(sample + b"\n" for sample in samples)
    rate = len(results) / stopwatch.wall_s
    log.info(
        "Tagged %s copies of these posts, Kafka to Kafka, at %s posts a second.",
        f"{len(results):,}",
        f"{rate:,.0f}",
    )
