-- A provider in the config may turn out to give a discount. With no bill to come, list price is all that a call means.
create macro least_rate(seller) as if(seller in (select provider from bill_days), 0.7, 1);
