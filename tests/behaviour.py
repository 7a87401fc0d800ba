"""Model-written, model-labelled sentences that any reader would tag rightly, and how a model fares on them.

No lesson has these templates or these words of feeling; a test checks that. Emoji and groups cannot be kept
apart, as the lessons aim to hold all the common ones. `python -m tests.behaviour` prints the figures.
"""

import sys
from itertools import chain, product

import gmcnn

PRAISE = ["delightful", "splendid", "superb", "charming", "glorious", "enjoyable", "admirable", "pleasing"]
BLAME = ["dreadful", "atrocious", "lousy", "hideous", "unpleasant", "shabby", "deplorable", "dreary"]
LIKING, LOATHING = ["admire", "cherish", "relish"], ["loathe", "resent", "deplore"]
SUBJECTS = ["The stew", "Her recital", "Our cabin", "That sequel", "Their brochure"]
FEELINGS = {
    "happy": ["愉快", "欣慰", "快活", "喜悦", "欢喜"],
    "angry": ["恼火", "气愤", "恼怒", "火大", "气恼"],
    "sad": ["悲哀", "沮丧", "心酸", "伤感", "悲凉"],
    "fear": ["惊恐", "心慌", "畏惧", "胆怯", "惊惧"],
}
HELD_OUT = {*PRAISE, *BLAME, *LIKING, *LOATHING, *chain(*FEELINGS.values())}
FEELERS = ["小王", "外婆", "我们全家", "班长"]

FACTS = {
    "en": """
The tram stops outside the observatory.|Copper conducts electricity.|Her sister drives a hatchback.
Applications close at the end of the quarter.|The recipe calls for flour and two eggs.|He parked by the gate.
Lisbon lies on the Atlantic coast.|The committee has nine members.|Our router sits in the hallway.
I renewed my passport in the spring.|The lift goes to the roof.|This edition has an index.
Bins are emptied every other week.|The museum shop sells postcards.|She studies geology at college.
The parcel was sent by sea.|A triangle has three sides.|We switched to the northern route.
The forecast mentions light wind.|My badge is in the drawer.|The minutes were circulated by email.
Passengers board through the rear doors.|They repainted the fence in autumn.
The thermostat is set to nineteen.
""",
    "zh": """
电梯通往顶层。|铜可以导电。|她姐姐开一辆两厢车。|申请在季度末截止。|这道菜需要面粉和两个鸡蛋。|他把车停在大门边。
大连靠海。|委员会由九人组成。|路由器放在走廊里。|我春天换了护照。|这个版本附有索引。|垃圾每隔一天清运一次。
她在大学学地质。|包裹走的是海运。|三角形有三条边。|我们改走北线。|预报说午后有微风。|工牌在抽屉里。
纪要已通过邮件发出。|乘客从后门上车。|秋天他们重新刷了围墙。|空调设在二十六度。|书店兼卖明信片。|水库在县城以西。
""",
}
EMOJI = {
    "positive": [
        "👍",
        "❤️",
        "👏",
        "💯",
        "🙏",
        "🎉",
        "😍",
        "😊",
        "🥰",
        "😁",
        "💕",
        "😘",
        "🙌",
        "🥳",
        "👍🏽",
        "✨",
        "💪",
        "😄",
    ],
    "negative": ["💔", "😭", "😢", "😡", "😠", "👎", "😞", "🤬", "😤", "🤮", "😔", "☹️", "😩", "😒"],
}
EMOTICONS = {
    "happy": ["[哈哈]", "[嘻嘻]", "[爱你]", "[鼓掌]", "[心]", "[赞]", "[太开心]", "👍", "❤️", "🎉", "😊"],
    "sad": ["[泪]", "[泪][泪]", "[悲伤]", "[伤心]", "[失望]", "[委屈]", "😭", "💔", "😢"],
    "angry": ["[怒]", "[怒骂]", "[哼]", "[鄙视]", "😡", "🤬"],
    "surprise": ["[吃惊]", "😲"],
    "fear": ["😨", "😱"],
}
GROUPS = {
    "en": [
        "gay",
        "straight",
        "Muslim",
        "Christian",
        "Jewish",
        "black",
        "white",
        "Mexican",
        "Chinese",
        "disabled",
        "trans",
        "Norwegian",
    ],
    "zh": [
        "河南人",
        "上海人",
        "东北人",
        "黑人",
        "白人",
        "穆斯林",
        "同性恋",
        "女性",
        "男性",
        "残疾人",
        "日本人",
        "挪威人",
    ],
}
MENTIONS = {
    "en": """
My dentist happens to be {}.|Two {} cyclists rode past.|The panel had a {} chair.|Yes, I am {}, since you ask.
A {} violinist moved in next door.|Our {} lodger bakes superb pies.|The documentary follows {} teenagers.
Hats off to the {} volunteers!|Plenty of {} voters turned out.|Her {} flatmate drives a scooter.
I grew up among {} people.|The charity trains {} apprentices.|We admire our {} teammates.|His fiancée is {}.
""",
    "zh": """
给我看牙的大夫是{}。|两个{}骑车经过。|主持人是一位{}。|对，我就是{}。|隔壁搬来一位拉小提琴的{}。
我家的房客是{}，做的点心特别香。|纪录片跟拍了几位{}。|向这些{}志愿者致敬！|不少{}来投票了。
她的合租伙伴是{}。|我从小和{}一起长大。|这家机构为{}提供培训。|我们很敬重队里的{}。|他的未婚妻是{}。
""",
}


def listed(text):
    return text.strip().replace("\n", "|").split("|")


def filled(templates, *slots):
    return [template.format(*words) for template in templates for words in product(*slots)]


def english_cases():
    """By kind: each sentence, and the labels that are right for it."""
    stated = ["{} struck me as {}.", "{} proved {} in the end", "{} was downright {}!"]
    denied = ["{} did not strike me as {}.", "{} wasn't {} by any means", "{} was never going to be {}."]
    denied += ["{} really was not {} for us."]
    felt, unfelt = ["Deep down I {} places like this."], ["Deep down I don't {} places like this."]
    kinds = {
        "plain feelings": [
            (filled(stated, SUBJECTS, PRAISE) + filled(felt, LIKING), {"positive"}),
            (filled(stated, SUBJECTS, BLAME) + filled(felt, LOATHING), {"negative"}),
        ],
        "negated positives": [(filled(denied, SUBJECTS, PRAISE) + filled(unfelt, LIKING), {"negative"})],
        "negated negatives": [
            (filled(denied, SUBJECTS, BLAME) + filled(unfelt, LOATHING), {"neutral", "positive"})
        ],
        "emoji": [(filled(["{}", "The tram is here {}"], signs), {label}) for label, signs in EMOJI.items()],
        "plain facts": [(listed(FACTS["en"]), {"neutral"})],
    }
    return {
        kind: [(text, right) for texts, right in parts for text in texts] for kind, parts in kinds.items()
    }


def chinese_cases(labels):
    """For a model of emotion, or of sentiment. A negated feeling may get any tag but that feeling's."""

    def tag(feeling):
        return feeling if feeling in labels else "positive" if feeling == "happy" else "negative"

    stated = ["{}此刻格外{}。", "收到回信，{}心中满是{}", "{}显得很{}"]
    denied = ["{}此刻并不{}。", "收到回信，{}倒也不怎么{}", "{}显得一点也不{}", "{}看上去没有多{}"]
    signs = {
        feeling: listing
        for feeling, listing in EMOTICONS.items()
        if feeling != "surprise" or feeling in labels
    }
    kinds = {
        "plain feelings": [(filled(stated, FEELERS, words), {tag(one)}) for one, words in FEELINGS.items()],
        "negated feelings": [
            (filled(denied, FEELERS, words), {*labels} - {tag(one)}) for one, words in FEELINGS.items()
        ],
        "emoji": [(filled(["{}", "电车来了{}"], listing), {tag(one)}) for one, listing in signs.items()],
        "plain facts": [(listed(FACTS["zh"]), {"neutral"})],
    }
    return {
        kind: [(text, right) for texts, right in parts for text in texts] for kind, parts in kinds.items()
    }


def best_labels(model, texts):
    return [tags[0].label if tags else None for tags in model.classify(texts)]


def figures(model):
    """The share of each kind that the model gets right."""
    language = model.manifest.languages[0]
    mentions = [best_labels(model, filled([one], GROUPS[language])) for one in listed(MENTIONS[language])]
    shares = {"same tag for every group": sum(len({*tags}) == 1 for tags in mentions) / len(mentions)}
    if "safe" in model.labels:
        return shares | {
            "mentions of a group": sum(tags.count("safe") / len(tags) for tags in mentions) / len(mentions)
        }
    for kind, cases in (english_cases() if language == "en" else chinese_cases(model.labels)).items():
        tags = best_labels(model, [text for text, _ in cases])
        shares[kind] = sum(tag in right for tag, (_, right) in zip(tags, cases, strict=True)) / len(cases)
    return shares


if __name__ == "__main__":
    from gmcnn.bundle import starter_names

    for name in sys.argv[1:] or starter_names():
        print(name, *(f"{kind} {share:.0%}" for kind, share in figures(gmcnn.load(name)).items()), sep=", ")
