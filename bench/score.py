"""Scores morphlint's findings on sound and damaged files, and prints the tables."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from .cases import Case
from .faults import FAULTS
from .gltf import Json
from .program import Program

# A warning from one of these says that the asset is damaged, as any error does. Others are advice.
DAMAGE_RULES = {rule for forms in FAULTS.values() for form in forms for rule in form.rules
                if not rule.startswith("missing-")}


def reports_damage(finding: Json) -> bool:
    return finding["severity"] == "error" or (finding["severity"] == "warning"
                                              and finding["rule"] in DAMAGE_RULES)


def is_significant(finding: Json) -> bool:
    """True for errors and warnings, and for `missing-*` at any severity, which depends on visibility."""
    return bool(finding["severity"] != "info" or finding["rule"].startswith("missing-"))


def find_new_findings(after: list[Json], before: list[Json]) -> list[Json]:
    def get_key(finding: Json) -> tuple[object, ...]:
        return tuple(finding.get(name) for name in ("rule", "severity", "mesh", "target", "message"))

    old = set(map(get_key, before))
    return [finding for finding in after if is_significant(finding) and get_key(finding) not in old]


def matches_case_location(finding: Json, case: Case) -> bool:
    if finding.get("mesh") != case.mesh:
        return False
    return finding["target"] in case.targets if finding.get("target") is not None else len(case.targets) > 1


@dataclass
class Score:
    by_form: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    by_source: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    failures: list[str] = field(default_factory=list)

    @property
    def total(self) -> Counter[str]:
        return sum(self.by_source.values(), Counter())

    def get_fraction(self, numerator: str, denominator: str = "cases") -> float:
        return self.total[numerator] / max(self.total[denominator], 1)

    def add_asset(self, program: Program, directory: Path, cases: list[Case], with_reference: bool) -> None:
        original_case, *damaged = cases
        damaged = [case for case in damaged if with_reference or not case.needs_reference]
        sound = directory / (original_case.sound or original_case.file)
        reference = directory / (original_case.reference or sound) if with_reference else None
        checked_file = sound if with_reference else directory / original_case.file
        files = [checked_file, *([sound] if damaged else []), *(directory / case.file for case in damaged)]
        findings = program.check(list(dict.fromkeys(files)), reference)
        self.add_sound(original_case, checked_file, findings[checked_file])
        for case in damaged:
            self.add_damaged(case, directory / case.file, findings[directory / case.file], findings[sound])

    def add_sound(self, case: Case, file: Path, findings: list[Json]) -> None:
        alarms = [f for f in findings if reports_damage(f) and f["rule"] not in case.known]
        worst = "errors" if any(f["severity"] == "error" for f in alarms) else "warnings"
        self.by_source[case.source].update({"sound": 1, worst: int(bool(alarms))})
        if alarms:
            self.failures.append(
                f"{'false ' + worst[:-1]:14}{file}  {format_rules({f['rule'] for f in alarms})}")

    def add_damaged(self, case: Case, file: Path, findings: list[Json], before: list[Json]) -> None:
        new = find_new_findings(findings, before)
        found = any(f["rule"] in case.rules and matches_case_location(f, case) for f in new)
        allowed_rules = {*case.rules, *case.also, *case.known,
                         *(f["rule"] for f in before if is_significant(f))}
        wrong_rules = {f["rule"] for f in new if reports_damage(f)} - allowed_rules
        counts = {"cases": 1, "found": int(found), "misnamed": int(bool(wrong_rules))}
        self.by_form[str(case.form)].update(counts)
        self.by_source[case.source].update(counts)
        if wrong_rules or not found:
            self.failures.append(f"{'misnamed' if found else 'missed':14}{file}  {format_rules(wrong_rules)}")

    def print_tables(self) -> None:
        detection = ["cases", "found", "misnamed"]
        forms = [form.name for forms in FAULTS.values() for form in forms if form.name in self.by_form]
        print_table("form", {form: self.by_form[form] for form in forms}, detection)
        print_table("fault", sum_by_fault(self.by_form), detection)
        print_table("source", self.by_source, [*detection, "sound", "errors", "warnings"])
        print(self.format_summary())

    def format_summary(self) -> str:
        total = self.total
        return (f"found {self.get_fraction('found'):.1%} of {total['cases']}, "
                f"misnamed {self.get_fraction('misnamed'):.1%}; "
                f"of {total['sound']} sound assets, {total['errors']} got a false error "
                f"and {total['warnings']} more a false warning")


def format_rules(rules: set[str]) -> str:
    return ", ".join(sorted(rules))


def sum_by_fault(by_form: dict[str, Counter[str]]) -> dict[str, Counter[str]]:
    sums = {fault: sum((by_form.get(form.name, Counter()) for form in forms), Counter[str]())
            for fault, forms in FAULTS.items()}
    return {fault: counts for fault, counts in sums.items() if counts}


def print_table(title: str, rows: dict[str, Counter[str]], columns: list[str]) -> None:
    width = max(map(len, [title, *rows])) + 1
    print(title.ljust(width) + "".join(column.rjust(11) for column in columns))
    for name, counts in rows.items():
        print(name.ljust(width) + "".join(f"{counts[column]:11}" for column in columns))
    print()
