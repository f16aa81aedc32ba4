"""
How deeply JSON is nested.

The parser takes nearly all of the stack, so what it accepts may be too deep to write out again.
"""


def depth_of(value: object) -> int:
    depth, level = 0, [value]
    while containers := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [
            item
            for each in containers
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    return depth
