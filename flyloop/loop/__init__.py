"""The scheduler, with its channels, interventions and controls. It is handed built parts, and knows no TOML."""
