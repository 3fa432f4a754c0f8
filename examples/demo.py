"""A first look at tfrio.

python examples/demo.py            write Python's own source as token shards, and read them back
python examples/demo.py FILES...   inspect, read and measure your own files
"""

import re
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np

import tfrio
from tfrio.cli import main as command

SHARDS = Path("build/demo/tokens")
SHARD_COUNT = 4
BATCH_SIZE = 256


def write_tokens() -> None:
    """A record for each line of the standard library, with an id for each word and sign. 0 is left for padding."""
    vocabulary: dict[bytes, int] = {}
    SHARDS.parent.mkdir(parents=True, exist_ok=True)
    with tfrio.ShardedWriter(SHARDS, SHARD_COUNT) as writer:
        for module, path in enumerate(sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))):
            lines = [words for line in path.read_bytes().splitlines() if (words := re.findall(rb"\w+|\S", line))]
            tokens = [[vocabulary.setdefault(word, len(vocabulary) + 1) for word in words] for words in lines]
            writer.write_batch({"tokens": tokens, "module": np.full(len(tokens), module)})
    print(f"Wrote the standard library's source to {SHARDS}@{SHARD_COUNT}, with {len(vocabulary):,} different tokens.")


def show_batch(dataset: tfrio.Dataset) -> None:
    try:
        batch = next(iter(dataset.shuffle(1000, seed=0).parse().padded_batch(4, with_lengths=True)))
    except tfrio.errors.InvalidArgumentError as error:
        print(f"\nThese records do not parse ({error}), so here are some as bytes:")
        for record in dataset.shuffle(1000, seed=0).take(4):
            print(f"{record[:60]!r} ({len(record):,} bytes)")
        return
    print("\nA shuffled, padded batch:")
    # Strings may be whole images, so only their starts are shown.
    with np.printoptions(linewidth=120, threshold=200, formatter={"object": lambda value: repr(value[:24])}):
        for key, array in batch.items():
            print(f"{key!r}: {array.dtype} {array.shape}\n{array}")


def measure_tokens(dataset: tfrio.Dataset) -> None:
    features = {"tokens": tfrio.VarLenFeature(tfrio.int64), "module": tfrio.FixedLenFeature([], tfrio.int64)}
    batches = dataset.repeat(10).shuffle(10_000, seed=0).parse(features).padded_batch(BATCH_SIZE, with_lengths=True)
    start = time.perf_counter()
    lengths = np.concatenate([batch["tokens_length"] for batch in batches])
    seconds = time.perf_counter() - start
    print(f"\nRead, checked, shuffled, parsed and padded {len(lengths):,} records in {seconds:.2f} s:")
    print(f"{len(lengths) / seconds:,.0f} records/s, {lengths.sum() / seconds:,.0f} tokens/s")


def main(files: list[str]) -> int:
    if not files:
        write_tokens()
        dataset = tfrio.TFRecordDataset(f"{SHARDS}@{SHARD_COUNT}")
        show_batch(dataset)
        measure_tokens(dataset)
        return 0
    print("$ tfrio inspect")
    if status := command(["inspect", "--", *files]):
        return status
    show_batch(tfrio.TFRecordDataset(files))
    print("\n$ tfrio bench")
    return command(["bench", "--", *files])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
