"""Drawing samples and corrections."""
