"""The recipe for JAX, in a whole run and then in runs that resume from process 0's states of the steps given."""

import json
import os
import sys
from pathlib import Path

import jax
import numpy as np
from common import EPOCHS, note, share
from jax.experimental import multihost_utils

# The variables are taken away, so that only JAX can tell tfrio the rank.
address, rank = f"127.0.0.1:{os.environ['MASTER_PORT']}", int(os.environ.pop("RANK"))
del os.environ["LOCAL_RANK"], os.environ["WORLD_SIZE"], os.environ["LOCAL_WORLD_SIZE"]
jax.distributed.initialize(address, 2, rank, cluster_detection_method="deactivate", coordinator_bind_address=address)
sharding = jax.NamedSharding(jax.make_mesh((2,), ("data",)), jax.P("data"))


def train(run, step=0):
    batches = iter(share().repeat(EPOCHS))
    if step:
        batches.load_state_dict(json.loads(Path(f"whole-{step}.json").read_text()))
    for batch in batches:
        whole = jax.make_array_from_process_local_data(sharding, batch["id"].astype(np.int32))
        assert len(set(multihost_utils.process_allgather(whole, tiled=True).tolist())) == 2 * len(batch["id"])
        note(run, rank, batch)
        step += 1
        if rank == 0:
            Path(f"{run}-{step}.json").write_text(json.dumps(batches.state_dict()))


train("whole")
for step in sys.argv[1:]:
    train(step, int(step))
