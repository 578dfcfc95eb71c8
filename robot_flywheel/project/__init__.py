"""Settings, the cycle record and the catalogue."""
