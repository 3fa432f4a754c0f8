"""A network file system may report a lost write only when the file is closed."""

import subprocess

import pytest
from written import names, run, write

FAILING_CLOSE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
int close(int fd) {
    char link[40], path[4096] = {0};
    sprintf(link, "/proc/self/fd/%d", fd);
    int lost = readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/mount/") && fcntl(fd, F_GETFL) & O_ACCMODE;
    int result = ((int (*)(int))dlsym(RTLD_NEXT, "close"))(fd);
    if (lost) errno = EDQUOT;
    return lost ? -1 : result;
}
"""


@pytest.mark.parametrize(
    "code",
    [
        "tfrio.TFRecordWriter('mount/a').close()",
        "tfrio.TFRecordWriter('mount/a', sync=False).flush()",
        "tfrio.ShardedWriter('mount/a', 70, sync=False).close()",
        "tfrio.build_index('data', 'mount')",
        "import tfrio.cli; raise SystemExit(tfrio.cli.main(['convert', 'data', 'mount/a.jsonl']))",
    ],
)
def test_it_is_reported_and_nothing_is_published(tmp_path, monkeypatch, code):
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "close.so", "-ldl"]
    subprocess.run(build, input=FAILING_CLOSE.encode(), check=True)
    write(tmp_path / "data", [b"record"])
    (tmp_path / "mount").mkdir()
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "close.so"))
    done = run(code, tmp_path)
    assert done.returncode == 1 and b"quota" in done.stderr.lower()
    assert [name for name in names(tmp_path / "mount") if not name.startswith(".")] == []
