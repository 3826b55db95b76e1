"""The host's side of a backup: its file, recovery keys and their words. docs/backup.md has all."""
