"""Which photos the locator may learn from. Even-numbered London and IMM people are the test, and are never read."""

import zlib


def held_out(source):
    """Whether a photo, named as in DATA, is kept from training: a fifth of LFW's people and 2 in 5 masked photos."""
    name, _, rest = source.partition("/")
    if name == "lfw":
        person = rest.split("/")[0]
        return zlib.crc32(person.encode()) % 5 == 0
    if name == "real-masks":
        return zlib.crc32(rest.encode()) % 5 < 2
    return False
