"""What the three training programs share. Each notes the ids of every step, in a file for each run and rank."""

import json

import tfrio

EPOCHS = 3


def share():
    records = tfrio.TFRecordDataset("data").global_shuffle(seed=0).distribute()
    return records.parse({"id": tfrio.FixedLenFeature([], tfrio.int64)}).batch(4)


def note(run, rank, batch):
    with open(f"{run}.{rank}.log", "a") as log:
        print(json.dumps(batch["id"].tolist()), file=log)
