"""The errors that a user can cause. The command line prints them without a traceback and exits with 2."""


class EgcfError(Exception):
    """Something given to egcf is wrong; the message names the cause and the way out."""


class DataError(EgcfError):
    """A file or table cannot be used as it is."""


class DatabaseError(EgcfError):
    """A database cannot be reached, or has refused a query or a write."""


class SettingError(EgcfError):
    """An option or setting is unknown or out of range."""


class ModelFileError(EgcfError):
    """A model file is missing, damaged or from a newer release."""
