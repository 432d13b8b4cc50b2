"""Every benchmark, or one file's, or one case: all.py [FILE [CASE ...]]."""

import platform
import subprocess
import sys
from pathlib import Path

from loky import cpu_count

FILES = (
    "reading",
    "shopping",
    "shopping_habit",
    "growth",
    "siting",
    "siting_objectives",
    "travel",
    "studies",
    "what_if",
    "apps",
    "interfaces",
)

if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] not in FILES:
        sys.exit(f"There is no benchmark {sys.argv[1]!r}. Choose from {', '.join(FILES)}.")
    print(f"{platform.platform()}, {cpu_count()} cores, Python {platform.python_version()}")
    statuses = [
        subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py"), *sys.argv[2:]])
        for name in sys.argv[1:2] or FILES
    ]
    sys.exit(any(statuses))
