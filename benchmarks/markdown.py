"""Printing Markdown tables."""


def format_duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def format_percent(share):
    return f"{100 * share:.1f} %"


def print_header(*names):
    print()
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
