-- It stays empty unless a bill has no units. Its file says what a row is.
create table implied_rates (
    provider varchar, day date, model_key varchar, component varchar, is_list_price boolean, is_sure boolean, implied_rate double
);
