"""From a source to a report: the options, the engine, and the ways to run it on files and streams."""
