select distinct log_id from lines where kind in ('call', 'activity', 'outcome');
