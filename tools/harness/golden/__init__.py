"""Calls as folders of files, for a kernel that runs elsewhere. See docs/devices.md."""
