from typing import Any

VERSION = "0.1.0"

Json = dict[str, Any]
