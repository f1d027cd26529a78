"""The one error that adpr_model raises."""


class AdprError(Exception):
    """A setting or an input that the user can mend. The message gives the cause and the remedy."""
