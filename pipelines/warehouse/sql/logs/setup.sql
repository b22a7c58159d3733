-- What some units cost, in picodollars. None cost nothing, even with no price.
create macro cost(units, pico) as if(coalesce(units, 0) = 0, 0, units::hugeint * pico);
