"""How each further analysis shows in a report: a `SECTION`, in a file of the analysis's name."""
