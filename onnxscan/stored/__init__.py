"""The files that users keep: saved reports and audits, and targets. `upgrades.py` reads those of earlier releases."""
