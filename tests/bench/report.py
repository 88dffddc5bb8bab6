"""Prints figures beside their targets, a row as soon as it is known."""


class Report:
    def __init__(self, markdown):
        self.markdown = markdown
        self.missed = False
        self.widths = []

    def say(self, text):
        print(text, flush=True)

    def start_table(self, title, columns):
        """`columns` maps each heading to its least width."""
        self.widths = [max(len(heading), width) for heading, width in columns.items()]
        self.say(f"\n{title}\n")
        self.row(*columns)
        if self.markdown:
            self.say("|---" * len(columns) + "|")

    def row(self, name, *cells):
        if self.markdown:
            self.say("| " + " | ".join([name, *cells]) + " |")
            return
        padded = [cell.rjust(width) for cell, width in zip(cells, self.widths[1:])]
        self.say("  ".join([name.ljust(self.widths[0]), *padded]).rstrip())

    def judge(self, figure, *, least=None, most=None):
        """The cells for a figure and for its target, if it has one."""
        if least is None and most is None:
            return f"{figure:.2f}", ""
        is_met = figure <= most if least is None else figure >= least
        self.missed |= not is_met
        target = f"≤ {most}" if least is None else f"≥ {least}"
        return f"{figure:.2f}", f"{target} {'ok' if is_met else 'MISSED'}"


def milliseconds(ms):
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:#.3g}".rstrip(".")


def mebibytes(size_bytes):
    return f"{size_bytes / 2**20:,.0f}"
