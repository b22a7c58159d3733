-- A provider in the config may turn out to give a discount. With no bill to come, list price is all that a call means.
create macro least_rate(seller) as if(seller in (select provider from bill_days), 0.7, 1);

-- A bill with no units does not show that its calls were regional, which costs a tenth more.
create macro hidden_markup() as 1.1;

-- What sets a line's price, beside its model and day.
create macro kind_of_line(charge) as
    [charge.component, charge.service_tier, charge.speed, charge.inference_geo, charge.context_window, charge.is_free::varchar];
