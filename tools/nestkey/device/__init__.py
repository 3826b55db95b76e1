"""Reaching a key: finding one, starting a virtual one, and the commands that only ours have."""
