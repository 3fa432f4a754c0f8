"""Packed batches for a language model under JAX. Documents share rows, and no token sees another document."""

import tempfile

import jax
import jax.numpy as jnp
import numpy as np

import tfrio

VOCABULARY, END = 50, 1


def write(prefix: str) -> None:
    """Each document counts upwards from some token."""
    random = np.random.default_rng(0)
    documents = [2 + (random.integers(48) + np.arange(length)) % 48 for length in random.integers(5, 200, 1000)]
    with tfrio.ShardedWriter(prefix, num_shards=4) as writer:
        writer.write_batch({"ids": documents})


@tfrio.jit
def shifted(document):
    tokens = np.append(document["ids"].values, END).astype(np.int32)
    return {"inputs": tokens[:-1], "targets": tokens[1:]}


def read(files: str) -> tfrio.Dataset:
    documents = tfrio.TFRecordDataset(files).global_shuffle(seed=0).parse({"ids": tfrio.VarLenFeature(tfrio.int64)})
    return documents.map(shifted).pack(256).batch(8, drop_remainder=True)


def loss_of(table: jax.Array, batch: dict[str, jax.Array]) -> jax.Array:
    """Attention with no weights: each token takes a mean over its own document so far, mostly of itself."""
    segments, positions = batch["inputs_segment_ids"], batch["inputs_positions"]
    distance = positions[:, :, None] - positions[:, None, :]
    sees = (segments[:, :, None] == segments[:, None, :]) & (distance >= 0)
    logits = jax.nn.softmax(jnp.where(sees, -4.0 * distance, -jnp.inf)) @ table[batch["inputs"]]
    chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), batch["targets"][..., None], axis=-1)[..., 0]
    return -chosen.mean(where=segments > 0)


@jax.jit
def step(table: jax.Array, batch: dict[str, jax.Array]) -> tuple[jax.Array, jax.Array]:
    loss, gradient = jax.value_and_grad(loss_of)(table, batch)
    return table - 2 * gradient, loss


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/train")
        dataset, table = read(f"{folder}/train@4"), jnp.zeros((VOCABULARY, VOCABULARY))
        for epoch in range(4):
            losses = []
            for batch in dataset:
                table, loss = step(table, batch)
                losses.append(loss)
            print(f"epoch {epoch}: loss {np.mean(losses):.4f}")
