"""Reporters turn a finished run into content."""
