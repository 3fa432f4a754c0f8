"""TensorFlow 1's input API on tfrio: `import tfrio.compat.v1 as tf`."""

from tfrio.compat._api import v1 as _namespace

__getattr__ = _namespace.__getattr__
__dir__ = _namespace.__dir__
