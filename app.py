"""Launches the page. This is the Space's entry point, and the same as ``fscil serve``."""

from fscil_demo.cli import serve

if __name__ == "__main__":
    serve()
