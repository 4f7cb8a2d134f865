"""SV-T, as published."""
