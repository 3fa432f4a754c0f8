"""Loads every definition, and assembles the TF2 and TF1 namespaces from their names."""

from __future__ import annotations

from tfrio.compat._autograph import function
from tfrio.compat._core import names
from tfrio.compat._data import experimental, readers
from tfrio.compat._graph_mode import batch_queues, coordinator, queues, session
from tfrio.compat._ops import (
    boxes,
    control,
    feature_column,
    filters,
    image_measures,
    keras_backend,
    linalg,
    lookup,
    ragged,
    resizing,
    signal,
    strings,
    tensor_protos,
)
from tfrio.compat._support import environment, flags, records

#: Imported for the names that they publish; they bring in the remaining modules.
MODULES = (
    (experimental, readers, function),
    (batch_queues, coordinator, queues, session),
    (control, feature_column, filters, keras_backend, linalg, lookup, ragged, resizing, signal, strings, tensor_protos),
    (boxes, image_measures),
    (environment, flags, records),
)

names.export("compat.v1")(names.Lazy(lambda: v1))
names.export("compat.v2")(names.Lazy(lambda: v2))

v2: names.Namespace = names.publish("tfrio.compat", names.V1 | names.V2)
v1: names.Namespace = names.publish("tfrio.compat.v1", names.V2 | names.V1)
