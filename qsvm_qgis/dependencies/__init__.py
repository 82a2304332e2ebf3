"""What is installed, and installing the rest.

`folder` loads when QGIS starts, so it imports next to nothing.
"""
