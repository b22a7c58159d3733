-- A row per round of this pass, in order.
select distinct round from candidates where (round < 40) = $is_first_pass order by round
