"""Builds with AddressSanitizer and fuzzes: `python run.py [TARGET ...] [libFuzzer's flags]`.

Corpora and findings are kept in `build/fuzz/`. `-runs=0` only builds, and checks the corpus.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE, ROOT = Path(__file__).resolve().parent, Path(__file__).resolve().parents[2]
sys.path.insert(0, str(HERE.parent))

import atheris  # noqa: E402
from seeds import SEEDS  # noqa: E402

OUT, PLATFORM = ROOT / "build/fuzz", "x86_64-unknown-linux-gnu"
COVERAGE = ["level=4", "inline-8bit-counters", "pc-table", "trace-compares"]
FLAGS = ["-Zsanitizer=address", "--cfg=fuzzing", "-Cdebug-assertions", "-Cpasses=sancov-module"]
FLAGS += [f"-Cllvm-args=-sanitizer-coverage-{word}" for word in COVERAGE]
# A stable compiler has the sanitizer, and this lets it be asked for.
BUILD = {"RUSTC_BOOTSTRAP": "1", "RUSTFLAGS": " ".join(FLAGS), "PYO3_PYTHON": sys.executable}
BUILD |= {f"CARGO_PROFILE_RELEASE_{key}": value for key, value in (("LTO", "off"), ("CODEGEN_UNITS", "1"))}


def built(*arguments):
    command = ["cargo", "build", "--quiet", "--release", "--target", PLATFORM, "--target-dir", OUT / "target"]
    subprocess.run([*command, *arguments], env=os.environ | BUILD, cwd=ROOT, check=True)
    return OUT / "target" / PLATFORM / "release"


def command_and_environment(target):
    if (ROOT / f"rust/fuzz/fuzz_targets/{target}.rs").exists():
        return [built("--manifest-path", "rust/fuzz/Cargo.toml") / target], {}
    package = OUT / target / "tfrio"
    shutil.rmtree(package, ignore_errors=True)
    shutil.copytree(ROOT / "python/tfrio", package, ignore=shutil.ignore_patterns("*.so"))
    shutil.copy(built("-p", "tfrio-bindings") / "lib_native.so", package / "_native.so")
    environment = {
        "PYTHONPATH": f"{package.parent}:{HERE.parent}",
        "LD_PRELOAD": f"{atheris.path()}/asan_with_fuzzer.so",
        # Python frees little when it exits.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }
    return [sys.executable, HERE / "targets.py", target], environment


def main():
    flags, failed = [word for word in sys.argv[1:] if word.startswith("-")], []
    for target in [word for word in sys.argv[1:] if word not in flags] or SEEDS:
        corpus = OUT / target / "corpus"
        corpus.mkdir(parents=True, exist_ok=True)
        for number, data in enumerate(SEEDS[target]()):
            (corpus / f"seed-{number}").write_bytes(data)
        command, environment = command_and_environment(target)
        command += [corpus, f"-artifact_prefix={OUT / target}/", "-max_total_time=900", "-timeout=60", *flags]
        if subprocess.run(command, env=os.environ | environment).returncode:
            failed.append(target)
    sys.exit(f"findings in {failed}" if failed else 0)


if __name__ == "__main__":
    main()
