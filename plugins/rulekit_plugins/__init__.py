"""The bundled plugins. They use only the public API of rulekit, and never one another."""
