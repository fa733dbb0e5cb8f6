"""The whole command for new thresholds, once our Willow record's network pass is in the cache.

If it is not there yet, the first, untimed command makes it, which takes an hour or two.
"""

import subprocess
import sys
import tempfile
import time

from common import arguments, report


def main() -> None:
    """Absolute and relative coding at 21 scales, with other thresholds each time."""
    options = arguments(__doc__, samples=3)
    command = [sys.executable, "-m", "replicate", "run", "willow", "--backbone", "vgg16", "--precision", "int16"]
    command += ["--methods", "absolute,relative", *(["--data", options.data] if options.data else [])]
    seconds = []
    for turn in range(1 + options.samples):
        with tempfile.TemporaryDirectory() as out:
            start = time.perf_counter()
            subprocess.run([*command, "--thresholds", f"{0.85 + turn / 10:.2f},1.75", "--out", out], check=True)
            seconds.append(round(time.perf_counter() - start, 1))
    report(options, {"seconds": seconds[1:]})


if __name__ == "__main__":
    main()
