"""What is worked out from a graph with shapes. The further analyses are listed in `report/analyses.py`."""
