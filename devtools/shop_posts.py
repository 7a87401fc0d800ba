"""Invented tweets about three invented shops, for the tutorial: `python -m devtools.shop_posts COUNT`."""

import json
import random
import sys
import time

SUBJECTS = {
    "delivery": "the courier left my {thing} in the rain|my {thing} has been in transit since {day}"
    "|the parcel with my {thing} arrived a day early|shipping for one {thing} took three weeks"
    "|the van never came on {day}|tracking says delivered but there is no package"
    "|same day delivery got the {thing} here by noon|the driver took my {thing} to the wrong address",
    "quality": "my {thing} broke after two days|the {thing} feels cheap and flimsy"
    "|this {thing} is sturdy and well made|the new {thing} stopped working on {day}"
    "|the paint is already peeling off my {thing}|five years on and the {thing} works like new"
    "|there is a crack right through the {thing}|the materials of this {thing} are excellent",
    "support": "customer service kept me on hold for an hour|the help desk never answers my emails"
    "|a kind agent sorted out my account on {day}|your chat assistant hung up on me twice"
    "|the support team was rude when I asked about my {thing}|nobody replies to my support ticket"
    "|the lady on the helpline was patient and clear|I phoned the call centre all {day} and got no help",
}
THINGS = "kettle lamp backpack toaster chair blender umbrella heater desk jacket radio tent mirror suitcase"
DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
OPENINGS = "Hey {shop},|So {shop},|Dear {shop},|Ordered from {shop} and|Well {shop},|Tried {shop} again and"
ENDINGS = "|||. Typical|. Just so you know|. Anyone else?|. My sister saw it too|. What a week|. True story"


def main() -> None:
    chance, count = random.Random(0), int(sys.argv[1])
    for number in range(count):
        opening, subject, ending = (
            chance.choice(listed.split("|"))
            for listed in (OPENINGS, chance.choice([*SUBJECTS.values()]), ENDINGS)
        )
        text = f"{opening} {subject}{ending}".format(
            shop=chance.choice(["Kettlebury", "Lampwick", "Tentopia"]),
            thing=chance.choice(THINGS.split()),
            day=chance.choice(DAYS.split()),
        )
        created_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - count + number))
        print(json.dumps({"id_str": str(number), "text": text, "created_at": created_at}))
    print(json.dumps({"id": str(count), "blurb": "The courier lost my parcel"}))


if __name__ == "__main__":
    main()
