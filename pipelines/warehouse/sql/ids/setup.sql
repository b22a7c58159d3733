-- An id without letter case, spaces or characters that do not show.
create macro bare(id) as regexp_replace(lower(id), '[\pZ\p{Cc}\p{Cf}]', '', 'g');
