"""The soak test, which scripts/soak runs and docs/tested.md describes. Start at scenario.py."""
