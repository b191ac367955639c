"""The nightly job. It leaves its report in the account's home."""
from datetime import date
from pathlib import Path

(Path.home() / "report.txt").write_text(f"Reported on {date.today()}.\n")
