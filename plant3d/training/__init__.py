"""From settings to a finished run: presets, loggers and the Trainer."""
