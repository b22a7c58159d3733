-- The tables that grow round by round. Their files say what a row is.
create table candidates (claim_id bigint, charge_id bigint, shift int, is_exact boolean, size double, capacity double, round int);
create table takes (claim_id bigint, charge_id bigint, taken double);
create table spilt_shares (charge_id bigint, is_hourly boolean, is_first boolean, capacity double);

-- Whether a claim could be on any key at all.
create macro is_stray(claim) as
    claim.off_bill is null and claim.has_task and claim.keys is null and claim.scopes is null and claim.tagged_task is null;
