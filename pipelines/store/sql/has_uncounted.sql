-- A row if any of these lines could be a step. Parquet statistics usually answer this.
select 1 from lines where input_tokens is null and kind in ('call', 'activity') limit 1;
