"""The posewire command."""
