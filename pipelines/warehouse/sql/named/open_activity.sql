-- A row per step that no request's charge has paid for.
from activity anti join (from requested_calls where is_paid) using (request_id)
