"""Mounts that are no disk: one reports a lost write only when the file is closed, and one has no rename or sync."""

import subprocess

import pytest
from written import names, run, write

import tfrio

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
NO_RENAME_OR_SYNC = """
#include <errno.h>
int rename(const char *from, const char *to) { errno = ENOSYS; return -1; }
int fsync(int fd) { errno = ENOTSUP; return -1; }
int fdatasync(int fd) { errno = ENOTSUP; return -1; }
"""


def mount(shim, folder, monkeypatch):
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "shim.so", "-ldl"]
    subprocess.run(build, input=shim.encode(), check=True)
    write(folder / "data", [b"record"])
    (folder / "mount").mkdir()
    monkeypatch.setenv("LD_PRELOAD", str(folder / "shim.so"))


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
    mount(FAILING_CLOSE, tmp_path, monkeypatch)
    done = run(code, tmp_path)
    assert done.returncode == 1 and b"quota" in done.stderr.lower()
    assert [name for name in names(tmp_path / "mount") if not name.startswith(".")] == []


@pytest.mark.parametrize(
    "code",
    [
        "with tfrio.TFRecordWriter('mount/a', index=True) as writer: writer.write(b'record')",
        "with tfrio.ShardedWriter('mount/a', 70) as writer: writer.write(b'record')",
        "import tfrio.cli; raise SystemExit(tfrio.cli.main(['convert', 'data', 'mount/a']))",
    ],
)
def test_files_are_published_without_rename_or_sync(tmp_path, monkeypatch, code):
    mount(NO_RENAME_OR_SYNC, tmp_path, monkeypatch)
    assert run(code, tmp_path).returncode == 0
    assert list(tfrio.TFRecordDataset(tmp_path / "mount")) == [b"record"]
    assert [name for name in names(tmp_path / "mount") if name.endswith("partial")] == []


def test_a_flush_that_cannot_publish_is_refused(tmp_path, monkeypatch):
    mount(NO_RENAME_OR_SYNC, tmp_path, monkeypatch)
    done = run("tfrio.TFRecordWriter('mount/a').flush()", tmp_path)
    assert done.returncode == 1 and b"rename" in done.stderr
