-- Calls that name no task are their key's owner's, like the rest of its spend.
create macro owned(cause, owner_labels) as if(cause = 'untagged_calls' and owner_labels is not null, 'owned', cause);
