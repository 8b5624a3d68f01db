class Refused(Exception):
    """Something that the user can put right. Any other exception is a fault of ours."""
