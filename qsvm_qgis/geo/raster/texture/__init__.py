"""A scene's texture: the network's tokens tile by tile, and planes of them for any window."""
