"""Detection of a text file's encoding."""


def detect_encoding(data: bytes) -> str | None:
    """Return the codec of `data`: UTF-8, UTF-16 or Windows-1252, or None if it is none of them."""
    import chardet

    encoding = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=["ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252"],
        prefer_superset=False,
        no_match_encoding=None,
    )["encoding"]
    # `data` may be only the start of a file. UTF-8, unlike Windows-1252, fails on other encodings.
    return "utf-8" if encoding == "ascii" else encoding
