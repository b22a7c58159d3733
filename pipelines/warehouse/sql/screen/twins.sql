-- A row per call that a better source has too, on the days whose logs do not meet the bill.
-- Empty without rows in: unmet_days
from twins_among('calls', 'unmet_days')
