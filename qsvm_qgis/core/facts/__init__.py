"""The facts that can be known of a band: its name's parts, its unit, its time and its role."""
