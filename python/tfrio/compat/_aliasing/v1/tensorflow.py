"""What `import tensorflow` finds in a fork server, which inherits `sys.path`. It puts the drop-in in its own place."""

import sys

from tfrio.compat import install

del sys.modules[__name__]
install(v1=True)
