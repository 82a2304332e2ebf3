"""Where the plugin's own files are."""

from pathlib import Path

PACKAGE = Path(__file__).parent
# The zip and the wheel hold metadata.txt and resources/ in the package; a checkout, beside it.
HOME = PACKAGE if (PACKAGE / "metadata.txt").exists() else PACKAGE.parent
RESOURCES = HOME / "resources"
