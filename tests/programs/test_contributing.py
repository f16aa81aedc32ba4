"""The example of a whole agent in docs/contributing.md is itself a test, and is run from here."""

import re
from pathlib import Path

PAGE = (Path(__file__).resolve().parents[2] / "docs/contributing.md").read_text()
[EXAMPLE] = [
    code for code in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if "DeploymentCase" in code
]

exec(EXAMPLE)
