-- A row per call that no request's charge has paid for.
from calls anti join (from requested_calls where is_paid) using (request_id)
