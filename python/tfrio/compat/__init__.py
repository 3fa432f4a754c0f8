"""TensorFlow's input API on tfrio: `import tfrio.compat as tf`.

See docs/migration.md for how it works, and docs/compat-names.md for the names.
"""

from tfrio.compat._aliasing.installing import install as install
from tfrio.compat._api import v2 as _namespace

__getattr__ = _namespace.__getattr__
__dir__ = _namespace.__dir__
