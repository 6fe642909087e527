"""The Model Context Protocol, both ways: another server's tools under our guards, and our tools as a server."""

from toolreel.errors import require

require("mcp", extra="mcp")

from toolreel.mcp.mounting import Mount, mount  # noqa: E402
from toolreel.mcp.publishing import publish  # noqa: E402

__all__ = ["Mount", "mount", "publish"]
