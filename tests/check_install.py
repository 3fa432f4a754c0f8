"""Installs this tree from a wheel, an sdist and a git URL, each into a new environment, and runs the tutorial."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from snippets import program

ROOT = Path(__file__).resolve().parent.parent
WHERE = "import sys, tfrio; assert tfrio.__file__.startswith(sys.prefix)"


def main():
    with tempfile.TemporaryDirectory() as folder:
        # Optimising three builds would take ten minutes and prove nothing more.
        quick = {"CARGO_TARGET_DIR": f"{folder}/target", "CARGO_PROFILE_RELEASE_LTO": "off"}
        environment = os.environ | quick | {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "0"}

        def run(*command, cwd=folder):
            subprocess.run(command, cwd=cwd, env=environment, check=True)

        for command in (["build", "--release"], ["sdist"]):
            run(sys.executable, "-m", "maturin", *command, "--out", f"{folder}/dist", cwd=ROOT)
        [wheel], [sdist] = (list(Path(folder, "dist").glob(pattern)) for pattern in ("*abi3*.whl", "*.tar.gz"))
        run("git", "init", "--quiet", "repository")
        git = ["git", f"--git-dir={folder}/repository/.git", f"--work-tree={ROOT}", "-c", "user.name=test"]
        run(*git, "add", "--all", cwd=ROOT)
        run(*git, "-c", "user.email=test@example.com", "commit", "--quiet", "--message=The tree as it is")
        for number, source in enumerate([wheel, sdist, f"git+file://{folder}/repository"]):
            home = Path(folder, str(number))
            run(sys.executable, "-m", "venv", "--without-pip", home)
            run(sys.executable, "-m", "pip", "--python", home, "install", "--quiet", "--no-cache-dir", source)
            (home / "tutorial.py").write_text(f"{program('docs/tutorial.md')}\n{WHERE}")
            run(home / "bin/python", "tutorial.py", cwd=home)
            run(home / "bin/tfrio", "view", "reviews", "--out", "page.html", cwd=home)
    print("3 passed, 0 failed")


if __name__ == "__main__":
    main()
