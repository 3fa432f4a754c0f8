"""Training under JAX on sentences of any length. The batches have one shape, so the step is compiled once."""

import tempfile

import jax
import jax.numpy as jnp
import numpy as np

import tfrio

VOCABULARY = 100


def write(prefix: str) -> None:
    """Each word has a hidden worth, and a sentence's score is their sum."""
    random = np.random.default_rng(0)
    worth = random.normal(size=VOCABULARY).astype(np.float32)
    sentences = [random.integers(0, VOCABULARY, length) for length in random.integers(1, 16, 2000)]
    with tfrio.ShardedWriter(prefix, num_shards=4) as writer:
        writer.write_batch({"words": sentences, "score": [worth[words].sum() for words in sentences]})


def read(files: str) -> tfrio.Dataset:
    features = {"words": tfrio.VarLenFeature(tfrio.int64), "score": tfrio.FixedLenFeature([], tfrio.float32)}
    examples = tfrio.TFRecordDataset(files).global_shuffle(seed=0).parse(features)
    batches = examples.padded_batch(64, {"words": [16]}, drop_remainder=True, with_lengths=True)
    # JAX works in 32 bits. It would cut a larger number silently; here that is an error.
    return batches.cast({tfrio.int64: tfrio.int32})


def loss_of(worth: jax.Array, batch: dict[str, jax.Array]) -> jax.Array:
    present = jnp.arange(batch["words"].shape[1]) < batch["words_length"][:, None]
    return jnp.mean(((worth[batch["words"]] * present).sum(axis=1) - batch["score"]) ** 2)


@jax.jit
def step(worth: jax.Array, batch: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
    loss, gradient = jax.value_and_grad(loss_of)(worth, batch)
    return worth - 0.3 * gradient, loss


def train(dataset: tfrio.Dataset) -> None:
    worth = jnp.zeros(VOCABULARY)
    for epoch in range(4):
        losses = []
        for batch in dataset:
            worth, loss = step(worth, batch)
            losses.append(loss)
        print(f"epoch {epoch}: loss {np.mean(losses):.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/train")
        train(read(f"{folder}/train@4"))
