"""Long lists in a report."""

from heatwire import report


def test_write_report_collapses_long_lists_at_end(tmp_path):
    subject_ids = [f"sub-{number:03}" for number in range(200)]
    input_paths = [f"{subject_id}.csv" for subject_id in subject_ids]
    note = f"left out: {', '.join(subject_ids)}"
    section = report.Section("Study", ["No effect."], [note], methods="A test.")
    report.write_report(tmp_path / "r.html", [section], inputs=input_paths)
    visible, collapsed = (tmp_path / "r.html").read_text(encoding="utf-8").split("<details>", 1)
    assert "sub-000" in visible
    assert "A test." in visible
    assert "sub-199" not in visible
    assert note in collapsed
    assert ", ".join(input_paths) in collapsed
