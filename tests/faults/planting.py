"""Putting a text into each argument that takes one, and into each piece of prose in a reply."""

import re


def text_arguments(rehearsal):
    """(name, function from a text to the argument's value), for every place where a caller's text can go."""
    for name, parameter in rehearsal.tool.parameters.items():
        example = rehearsal.arguments.get(name)
        if parameter.kind is dict and parameter.is_list:
            for key, value in (example or [{}])[0].items():
                if isinstance(value, str):
                    yield name, lambda text, row=example[0], key=key: [row | {key: text}]
        elif parameter.kind is dict:
            yield name, lambda text, example=example: dict.fromkeys(example or ["Custom.Risk"], text)
            yield name, lambda text: {text: "1"}
        elif parameter.kind is str and not parameter.choices:
            yield name, (lambda text: [text]) if parameter.is_list else str


def with_planted(value, planted):
    """After each piece of prose, which is any text with a space in it that is not JSON."""
    if isinstance(value, dict):
        return {key: with_planted(item, planted) for key, item in value.items()}
    if isinstance(value, list):
        return [with_planted(item, planted) for item in value]
    return f"{value} {planted}" if isinstance(value, str) and re.match(r"[^{]\S* \S", value) else value
