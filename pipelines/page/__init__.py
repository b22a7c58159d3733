"""The report as one HTML page, drawn from both the reports and the savings."""
