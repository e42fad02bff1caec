"""The bundled commands that are plugins like any other."""
