"""Crashes, failing disks and databases, and overload."""
