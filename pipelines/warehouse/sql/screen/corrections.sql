-- A row per correction, of every day.
from found
