"""Real agent traffic through the real binary: SDKs, coding agents, streams and formats."""
