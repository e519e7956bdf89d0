"""Writes tables.md from what the analyses declare. Run it after changing a table."""

from pathlib import Path

from objdims.analyses import all_tables

INTRODUCTION = """\
# Tables

Every table that a study can have. [Results](results.md) says where they lie, and the
[glossary](glossary.md) explains the words. `write_tables.py` writes this page from the code.
"""


def page():
    parts = [INTRODUCTION]
    for table in all_tables().values():
        keys = ", ".join(f"`{key}`" for key in table.keys)
        kept = "" if table.in_git else " The pipeline keeps it out of git."
        parts.append(f"## `{table.name}.csv`\n\n{table.about}\nA row for each {keys}.{kept}\n")
        rows = [
            f"| `{names.replace(', ', '`, `')}` | {text} |\n"
            for names, text in table.values.items()
        ]
        parts += ["| Column | Meaning |\n|---|---|\n" + "".join(rows)] * bool(rows)
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(page(), encoding="utf-8")
