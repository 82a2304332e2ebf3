"""Drawing samples and corrections, editing their classes, and recovering earlier drawings."""
