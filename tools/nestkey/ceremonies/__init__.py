"""Registrations and logins, which WebAuthn calls ceremonies: running one, and judging it."""
