-- They stay empty unless a bill has no units. Their files say what a row is.
create table compared_lines (
    provider varchar, day date, model_key varchar, component varchar, pairing varchar,
    usd double, rounding double, is_list_price boolean, listed_usd double, ratio double
);
create table implied_rates (
    provider varchar, day date, model_key varchar, component varchar, is_list_price boolean, is_sure boolean, implied_rate double
);
