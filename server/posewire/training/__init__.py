"""Training the networks that Posewire makes itself. Needs the train extra."""
