"""Conversion between MRML nodes and arrays or messages. Nothing here needs Qt or the application."""
