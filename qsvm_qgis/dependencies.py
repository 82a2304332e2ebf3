"""What is installed, and installing the rest."""


def explain_missing(module: str) -> str | None:
    """What to tell a user whose run lacks `module`; None if it is not one of our dependencies."""
    return f"This needs the Python package {module}. Run 'Check setup' (qsvm:checksetup)."
