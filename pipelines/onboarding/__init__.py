"""Getting a new project going: `init` writes its config, and `doctor` checks it."""
