-- Puts back the settings that parsing changes.
reset disabled_optimizers;
set memory_limit = $memory_limit;
