"""One function a command. Each takes names, runs a back-end under the driver, and answers in names."""
