"""Made-up results for overviews, and the same counted by pandas."""

import json
import random
from datetime import UTC, datetime, timedelta

import pandas as pd

MARKUP = '"><script>document.title=1</script><img src=x onerror=alert(1)> &amp;'
CARD = "4111 1111 1111 1111"
ZONE = "America/Los_Angeles"


def call(fields, labels=("billing",), *, id=None, texts=("hello",), unfamiliar=None, model="a"):
    said = [{"speaker": "customer", "text": text, "labels": [], "scores": {}} for text in texts]
    own = {"labels": list(labels), "scores": {}, "unfamiliar": unfamiliar, "model": model}
    return {"id": id, "tokens": 2, **own, "fields": fields, "utterances": said}


def write(path, results):
    path.write_text("".join(f"{json.dumps(own)}\n" for own in results))
    return path


def weeks_of_calls():
    """From a Wednesday to a Tuesday. Only `outage` changes, in the week of 4 March."""
    rng, results = random.Random(0), []
    for number in range(3000):
        moment = datetime(2024, 1, 17, 9, tzinfo=UTC) + timedelta(days=rng.uniform(0, 55.8))
        rose = moment > datetime(2024, 3, 4, 8, tzinfo=UTC)
        shares = {"billing": 0.5, "refund": 0.3, MARKUP: 0.1, "outage": 0.25 if rose else 0.05}
        labels = [label for label, share in shares.items() if rng.random() < share]
        fields = {
            "Created At": moment.isoformat() if number % 100 else None,
            "queue": rng.choice(["sales", "sales", "=1+1", MARKUP, None]),
        }
        texts = f"this is call {number} and my card starts {CARD[:9]}", f"{CARD[10:]} is the rest"
        unfamiliar = rng.random() < 0.06 if number % 7 else None
        results.append(call(fields, labels, id=f"c{number}", texts=texts, unfamiliar=unfamiliar))
    return results


def frame_of(results):
    """A row for each call, with its week in `ZONE` and a column of truth values for each label."""
    frame = pd.json_normalize(results).set_index("id")
    local = pd.to_datetime(frame["fields.Created At"], format="ISO8601").dt.tz_convert(ZONE)
    given = pd.get_dummies(frame.labels.explode().fillna("(no label)")).groupby(level=0).max()
    return given.assign(
        **{"(unfamiliar)": frame.unfamiliar.astype("boolean")},
        week=local.dt.tz_localize(None).dt.to_period("W").dt.start_time.dt.strftime("%F"),
        queue=frame["fields.queue"].fillna(""),
    )
