"""The same as `tfrio.compat`, for code that imports `tensorflow.compat.v2`."""

from tfrio.compat._api import v2 as _namespace

__getattr__ = _namespace.__getattr__
__dir__ = _namespace.__dir__
